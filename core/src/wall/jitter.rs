//! A jitter as it is given: what to draw from, how often, and from which seed.

use std::fmt;

use tickline_model::wall::{Choice, Draws, MAX_CHOICES};

use crate::error::{Error, Result};
use crate::text::{format_duration, parse_duration};

/// One 64-bit draw picks both the choice and the value in it, so weights must leave bits over.
const MAX_WEIGHT: u32 = 1_000_000;

/// An extra offset, drawn at once and again each period.
///
/// ```
/// use tickline::wall::Jitter;
///
/// let typed = Jitter::between(-80_000_000, 80_000_000, 300_000_000_000)?;
/// assert_eq!(typed, Jitter::parse("-80ms:80ms", 300_000_000_000)?);
/// # Ok::<(), tickline::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jitter {
    pub(super) choices: Vec<Choice>,
    pub(super) period_ns: i64,
    pub(super) seed: Option<u64>,
}

impl Jitter {
    /// Draws from up to four `(low_ns, high_ns, weight)` choices every `period_ns`.
    ///
    /// Fails unless each end is a whole number of microseconds, each weight is from 1 to
    /// 1,000,000, and the period is positive.
    pub fn new(
        choices: impl IntoIterator<Item = (i128, i128, u32)>,
        period_ns: i128,
    ) -> Result<Self> {
        let choices: Vec<_> = choices.into_iter().map(choice).collect::<Result<_>>()?;
        if !(1..=MAX_CHOICES).contains(&choices.len()) {
            return Err(Error::InvalidInput(format!(
                "a jitter takes from 1 to {MAX_CHOICES} choices, not {}",
                choices.len()
            )));
        }
        let Ok(period_ns @ 1..) = i64::try_from(period_ns) else {
            return Err(Error::InvalidInput(format!(
                "a jitter's period must be more than 0 and under 292 years, not {}",
                format_duration(period_ns)
            )));
        };
        Ok(Self {
            choices,
            period_ns,
            seed: None,
        })
    }

    /// Draws evenly from one range, both ends included.
    pub fn between(low_ns: i128, high_ns: i128, period_ns: i128) -> Result<Self> {
        Self::new([(low_ns, high_ns, 1)], period_ns)
    }

    /// As [`new`](Self::new), with choices such as `"-80ms:80ms"` or `"0[9],2s[1]"`.
    pub fn parse(choices: &str, period_ns: i128) -> Result<Self> {
        let choices: Result<Vec<_>> = choices.split(',').map(parse_choice).collect();
        Self::new(choices?, period_ns)
    }

    /// Draws from `seed`. With `None`, it comes from the timeline's seed and the host's name.
    #[must_use]
    pub fn seed(mut self, seed: impl Into<Option<u64>>) -> Self {
        self.seed = seed.into();
        self
    }
}

impl From<&Draws> for Jitter {
    fn from(draws: &Draws) -> Self {
        Self {
            choices: draws.choices().collect(),
            period_ns: draws.period_ns(),
            seed: Some(draws.seed()),
        }
    }
}

fn choice((low_ns, high_ns, weight): (i128, i128, u32)) -> Result<Choice> {
    let refuse = |why: String| Err(Error::InvalidInput(format!("a jitter's {why}")));
    for end_ns in [low_ns, high_ns] {
        if end_ns % 1_000 != 0 || i64::try_from(end_ns).is_err() {
            let end = format_duration(end_ns);
            return refuse(format!(
                "offsets must be whole microseconds, under 292 years, not {end}"
            ));
        }
    }
    if low_ns > high_ns {
        let [low, high] = [low_ns, high_ns].map(format_duration);
        return refuse(format!("range {low}:{high} is backwards: use {high}:{low}"));
    }
    if !(1..=MAX_WEIGHT).contains(&weight) {
        return refuse(format!(
            "weights must be from 1 to {MAX_WEIGHT}, not {weight}"
        ));
    }
    Ok(Choice {
        low_us: (low_ns / 1_000) as i64,
        high_us: (high_ns / 1_000) as i64,
        weight,
    })
}

fn parse_choice(text: &str) -> Result<(i128, i128, u32)> {
    let malformed = || {
        Error::InvalidInput(format!(
            "{text:?} is not a jitter choice: use a value or a range, with a whole weight if you \
             like, as in -80ms:80ms or 0[9],2s[1]"
        ))
    };
    let (range, weight) = match text.trim().split_once('[') {
        None => (text, 1),
        Some((range, rest)) => {
            let weight = rest.strip_suffix(']').and_then(|n| n.trim().parse().ok());
            (range, weight.ok_or_else(malformed)?)
        }
    };
    let (low, high) = range.split_once(':').unwrap_or((range, range));
    if low.trim().is_empty() || high.trim().is_empty() || high.contains(':') {
        return Err(malformed());
    }
    Ok((parse_duration(low)?, parse_duration(high)?, weight))
}

impl fmt::Display for Jitter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let offset = |us: i64| format_duration(i128::from(us) * 1_000);
        let is_weighted = self.choices.iter().any(|choice| choice.weight != 1);
        for (index, choice) in self.choices.iter().enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(f, "{comma}{}", offset(choice.low_us))?;
            if choice.high_us != choice.low_us {
                write!(f, ":{}", offset(choice.high_us))?;
            }
            if is_weighted {
                write!(f, "[{}]", choice.weight)?;
            }
        }
        write!(f, " --every {}", format_duration(self.period_ns.into()))?;
        self.seed.map_or(Ok(()), |seed| write!(f, " --seed {seed}"))
    }
}
