//! A fault as it is given, before it meets a wall.

use std::fmt;
use std::str::FromStr;

use super::Jitter;
use crate::error::{Error, Result};
use crate::text::{format_date, format_duration, format_offset, format_ppm};

/// The fastest drift: a wall that gains a thousand seconds each second.
const MAX_DRIFT_PPM: f64 = 1e9;

/// What happens when the common wall next runs into a UTC midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leap {
    /// The wall steps back one second, so 23:59:59 is read twice.
    Insert,
    /// The wall steps from 23:59:59 to 00:00:00.
    Delete,
    /// Nothing: a pending leap is called off.
    Off,
}

impl FromStr for Leap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "insert" => Ok(Self::Insert),
            "delete" => Ok(Self::Delete),
            "off" => Ok(Self::Off),
            _ => Err(Error::InvalidInput(format!(
                "{text:?} is not a kind of leap: use insert, delete or off"
            ))),
        }
    }
}

impl fmt::Display for Leap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Insert => "insert",
            Self::Delete => "delete",
            Self::Off => "off",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Jump(i128),
    Set(i128),
    /// In parts per billion.
    Drift(i64),
    Jitter(Jitter),
    JitterOff,
    Leap(Leap),
    Reset,
}

/// Something done to a wall. Build one from typed values, or parse it from the text that the
/// command line takes. It displays as that text.
///
/// ```
/// use tickline::wall::Fault;
///
/// let typed = Fault::jump(6_000_000_000).slew(20_000_000_000).undo_after(300_000_000_000);
/// assert_eq!(typed, "jump +6s --slew 20s --for 5m".parse()?);
/// # Ok::<(), tickline::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub(super) kind: Kind,
    pub(super) slew_ns: Option<i128>,
    pub(super) undo_after_ns: Option<i128>,
}

impl Fault {
    const fn new(kind: Kind) -> Self {
        Self {
            kind,
            slew_ns: None,
            undo_after_ns: None,
        }
    }

    /// Adds `by_ns`, plus or minus, to the offset.
    pub const fn jump(by_ns: i128) -> Self {
        Self::new(Kind::Jump(by_ns))
    }

    /// The jump that puts the wall, less its jitter, at `wall_ns`.
    pub const fn set(wall_ns: i128) -> Self {
        Self::new(Kind::Set(wall_ns))
    }

    /// Changes the offset at `ppm` parts per million of now, to the nearest 0.001. A drift of 0
    /// keeps what has built up.
    ///
    /// Fails if the rate is not a number, is beyond a billion ppm, or would round to 0.
    pub fn drift(ppm: f64) -> Result<Self> {
        if ppm.is_nan() {
            return Err(Error::InvalidInput("a drift cannot be NaN".into()));
        }
        let ppb = (ppm * 1e3).round() as i64;
        if ppm.abs() > MAX_DRIFT_PPM || (ppb == 0 && ppm != 0.0) {
            return Err(Error::OutOfRange(format!(
                "a drift of {ppm}ppm is out of range: use 0, or from 0.001ppm to {MAX_DRIFT_PPM}ppm"
            )));
        }
        Ok(Self::new(Kind::Drift(ppb)))
    }

    /// As [`drift`](Self::drift), from text such as `"+300ppm"`, `"-500ppb"`, `"5%"` or `"0"`.
    pub fn drift_text(rate: &str) -> Result<Self> {
        Self::drift(crate::text::parse_ppm(rate)?)
    }

    /// Adds an extra offset that is drawn again each period, in place of any earlier jitter.
    pub const fn jitter(jitter: Jitter) -> Self {
        Self::new(Kind::Jitter(jitter))
    }

    /// Removes the jitter.
    pub const fn jitter_off() -> Self {
        Self::new(Kind::JitterOff)
    }

    /// Announces a leap second, or calls one off. It takes no host.
    pub const fn leap(leap: Leap) -> Self {
        Self::new(Kind::Leap(leap))
    }

    /// Clears a host's faults or, with no host, every fault on every target.
    pub const fn reset() -> Self {
        Self::new(Kind::Reset)
    }

    /// Spreads a jump or a set evenly over `over_ns` of now. `None` leaves it a step.
    #[must_use]
    pub fn slew(mut self, over_ns: impl Into<Option<i128>>) -> Self {
        self.slew_ns = over_ns.into();
        self
    }

    /// Undoes a jump, set, drift or jitter after `after_ns` of now. `None` leaves it for good.
    #[must_use]
    pub fn undo_after(mut self, after_ns: impl Into<Option<i128>>) -> Self {
        self.undo_after_ns = after_ns.into();
        self
    }

    /// Refuses what is wrong whatever the wall.
    pub(super) fn check(&self) -> Result<()> {
        let refuse = |why: &str| Err(Error::InvalidInput(format!("cannot apply `{self}`: {why}")));
        let is_shift = matches!(self.kind, Kind::Jump(_) | Kind::Set(_));
        let can_undo = is_shift || matches!(self.kind, Kind::Drift(_) | Kind::Jitter(_));
        match (self.slew_ns, self.undo_after_ns) {
            (Some(_), _) if !is_shift => refuse("only a jump or a set can be slewed"),
            (_, Some(_)) if !can_undo => refuse("only a jump, set, drift or jitter can be undone"),
            (Some(..0), _) => refuse("a slew cannot take a negative time"),
            (_, Some(..=0)) => refuse("the time until it is undone must be more than 0"),
            (Some(slew_ns), Some(after_ns)) if after_ns < slew_ns => {
                refuse("it cannot be undone before its slew has ended")
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Kind::Jump(by_ns) => write!(f, "jump {}", format_offset(*by_ns)),
            Kind::Set(wall_ns) => write!(f, "set {}", format_date(*wall_ns)),
            Kind::Drift(ppb) => write!(f, "drift {}", format_ppm(*ppb)),
            Kind::Jitter(jitter) => write!(f, "jitter {jitter}"),
            Kind::JitterOff => write!(f, "jitter off"),
            Kind::Leap(leap) => write!(f, "leap {leap}"),
            Kind::Reset => write!(f, "reset"),
        }?;
        for (flag, value_ns) in [("slew", self.slew_ns), ("for", self.undo_after_ns)] {
            if let Some(value_ns) = value_ns {
                write!(f, " --{flag} {}", format_duration(value_ns))?;
            }
        }
        Ok(())
    }
}
