//! The walls of all of a timeline's hosts, and the rules for changing them.

use tickline_model::page::{MAX_HOST_BYTES, MAX_HOSTS, Page};
use tickline_model::rng::split_mix;
use tickline_model::time::SECOND_NS;
use tickline_model::wall::{Change, Record, SETTABLE_NS, Wall, date_ns};

use super::fault::Kind;
use super::{Fault, Leap};
use crate::error::{Error, Result};
use crate::text::{format_date, format_duration};

/// Far past any language's dates, and far enough inside `i128` that no sum can overflow.
const MAX_OFFSET_NS: u128 = 1 << 100;

/// The circumstances in which a fault is given.
#[derive(Clone, Copy, Debug)]
pub struct Context {
    /// Now.
    pub now_ns: i64,
    /// The timeline's seed, from which a jitter's is derived.
    pub seed: u64,
    /// Whether to refuse a fault that puts any wall where Linux cannot be set.
    pub settable_range: bool,
}

/// The common faults, and each host's name and own faults. Host 0 is no host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Walls {
    common: Record,
    hosts: Vec<(String, Record)>,
}

impl Walls {
    /// The index of `host`, if it is known. The empty name is host 0.
    pub fn find(&self, host: &str) -> Option<u32> {
        self.hosts().find(|&index| self.name(index) == host)
    }

    /// The index of `host`, which is added if it is new. Fails on a bad name or past the limit.
    pub fn index(&mut self, host: &str) -> Result<u32> {
        if let Some(index) = self.find(host) {
            return Ok(index);
        }
        if host.len() > MAX_HOST_BYTES || host.contains(char::is_control) {
            return Err(Error::InvalidInput(format!(
                "{host:?} cannot name a host: use at most {MAX_HOST_BYTES} bytes and no control \
                 characters"
            )));
        }
        if self.hosts.len() == MAX_HOSTS {
            return Err(Error::OutOfRange(format!(
                "cannot add host {host:?}: a timeline has at most {MAX_HOSTS} hosts"
            )));
        }
        self.hosts.push((host.into(), Record::default()));
        Ok(self.hosts.len() as u32)
    }

    /// Every index in use, starting with 0.
    pub fn hosts(&self) -> impl Iterator<Item = u32> + use<> {
        0..=self.hosts.len() as u32
    }

    /// The name of `host`. It is empty for host 0.
    pub fn name(&self, host: u32) -> &str {
        self.entry(host).map_or("", |(name, _)| name)
    }

    /// A snapshot of what `host` reads.
    pub fn wall(&self, host: u32) -> Wall {
        Wall {
            common: self.common,
            own: self.entry(host).map(|(_, own)| *own).unwrap_or_default(),
        }
    }

    /// The date that `host` reads at `now_ns`.
    #[inline]
    pub fn wall_ns(&self, host: u32, now_ns: i64) -> i128 {
        date_ns(&self.common, self.entry(host).map(|(_, own)| own), now_ns)
    }

    /// Whether every wall equals now, and will until the next fault.
    pub fn is_plain(&self) -> bool {
        self.common.is_plain() && self.hosts.iter().all(|(_, own)| own.is_plain())
    }

    /// Applies `fault` to `host`, or to the common offset if that is 0. A refusal changes nothing.
    pub fn apply(&mut self, host: u32, fault: &Fault, context: Context) -> Result<()> {
        self.apply_among(host, fault, context, &[])
    }

    /// As [`Self::apply`], keeping the `preloaded` hosts to the dates that Linux can be set to.
    pub(crate) fn apply_among(
        &mut self,
        host: u32,
        fault: &Fault,
        context: Context,
        preloaded: &[u32],
    ) -> Result<()> {
        fault.check()?;
        if host as usize > self.hosts.len() {
            return Err(Error::InvalidInput(format!("there is no host {host}")));
        }
        let Context { now_ns, .. } = context;
        if host == 0 && fault.kind == Kind::Reset {
            let hosts = self.hosts.iter_mut().map(|(_, own)| own);
            for record in hosts.chain([&mut self.common]) {
                record.change(now_ns, Change::Reset, None);
            }
            return Ok(());
        }
        let change = self.work_out(host, fault, context)?;
        let undo_ns = fault.undo_after_ns.map(|ns| later(fault, now_ns, ns));
        let mut record = self.entry(host).map_or(self.common, |(_, own)| *own);
        record.change(now_ns, change, undo_ns.transpose()?);
        for reader in self.hosts().filter(|&reader| host == 0 || reader == host) {
            let mut wall = self.wall(reader);
            *(if host == 0 {
                &mut wall.common
            } else {
                &mut wall.own
            }) = record;
            let settable_range = context.settable_range || preloaded.contains(&reader);
            check(
                &wall,
                self.name(reader),
                fault,
                Context {
                    settable_range,
                    ..context
                },
            )?;
        }
        match host {
            0 => self.common = record,
            _ => self.hosts[host as usize - 1].1 = record,
        }
        Ok(())
    }

    /// The state that stands on `page`.
    pub fn load(page: &Page) -> Self {
        page.walls.view(|table| {
            let mut entries = table.entries();
            let common = entries.next().map(|(_, record)| record).unwrap_or_default();
            let hosts = entries
                .map(|(name, own)| (String::from_utf8_lossy(name.as_bytes()).into_owned(), own));
            Self {
                common,
                hosts: hosts.collect(),
            }
        })
    }

    /// Makes this the state on `page`, all at once. The caller holds the timeline's write lock.
    pub fn store(&self, page: &Page) {
        let hosts = self.hosts.iter().map(|(name, own)| (name.as_bytes(), own));
        let common = (&[][..], &self.common);
        page.walls.replace([common].into_iter().chain(hosts));
    }

    #[inline]
    fn entry(&self, host: u32) -> Option<&(String, Record)> {
        self.hosts.get((host as usize).wrapping_sub(1))
    }

    fn work_out<'a>(&self, host: u32, fault: &'a Fault, context: Context) -> Result<Change<'a>> {
        let now_ns = context.now_ns;
        Ok(match &fault.kind {
            Kind::Jump(by_ns) => shift(fault, *by_ns, now_ns)?,
            Kind::Set(wall_ns) => {
                let by_ns = wall_ns.saturating_sub(self.wall(host).steady_at(now_ns));
                shift(fault, by_ns, now_ns)?
            }
            Kind::Drift(ppb) => Change::Drift(*ppb),
            Kind::Jitter(jitter) => Change::Jitter {
                choices: &jitter.choices,
                period_ns: jitter.period_ns,
                seed: (jitter.seed).unwrap_or_else(|| derive_seed(context.seed, self.name(host))),
            },
            Kind::JitterOff => Change::JitterOff,
            Kind::Leap(_) if host != 0 => {
                return Err(Error::InvalidInput(format!(
                    "cannot apply `{fault}` to host {:?}: a leap second is common to all hosts",
                    self.name(host)
                )));
            }
            Kind::Leap(Leap::Insert) => Change::Leap(-SECOND_NS),
            Kind::Leap(Leap::Delete) => Change::Leap(SECOND_NS),
            Kind::Leap(Leap::Off) => Change::Leap(0),
            Kind::Reset => Change::Reset,
        })
    }
}

fn derive_seed(timeline_seed: u64, host: &str) -> u64 {
    let start = split_mix(timeline_seed, 0);
    (host.bytes()).fold(start, |seed, byte| split_mix(seed, byte.into()))
}

fn shift(fault: &Fault, by_ns: i128, now_ns: i64) -> Result<Change<'static>> {
    if by_ns.unsigned_abs() > MAX_OFFSET_NS {
        return Err(out_of_range(fault, "no wall can be moved that far"));
    }
    let Some(over_ns) = fault.slew_ns else {
        return Ok(Change::Shift { by_ns, over_ns: 0 });
    };
    let shortest_ns = 2 * by_ns.abs();
    if over_ns < shortest_ns {
        return Err(Error::InvalidInput(format!(
            "cannot apply `{fault}`: a slew changes the wall's speed by at most one half, so it \
             needs at least {}",
            format_duration(shortest_ns)
        )));
    }
    later(fault, now_ns, over_ns)?;
    let over_ns = i64::try_from(over_ns);
    let over_ns = over_ns.map_err(|_| out_of_range(fault, "a slew must take under 292 years"))?;
    Ok(Change::Shift { by_ns, over_ns })
}

fn later(fault: &Fault, now_ns: i64, after_ns: i128) -> Result<i64> {
    i64::try_from(after_ns.saturating_add(now_ns.into()))
        .map_err(|_| out_of_range(fault, "it would end after 2262, where now ends"))
}

/// Refuses `fault` if `wall`, which `host` would read after it, breaks a rule.
fn check(wall: &Wall, host: &str, fault: &Fault, context: Context) -> Result<()> {
    let Context { now_ns, .. } = context;
    let whose = || match host {
        "" => "the wall".into(),
        _ => format!("the wall of host {host:?}"),
    };
    if !wall.moves_forward(now_ns) {
        return Err(Error::InvalidInput(format!(
            "cannot apply `{fault}`: drift and slew together would stop {} or turn it back; they \
             must add up to more than -1000000ppm",
            whose()
        )));
    }
    // A wall that has drifted out of range must still take `drift 0` and `reset`.
    if !matches!(fault.kind, Kind::Jump(_) | Kind::Set(_) | Kind::Jitter(_)) {
        return Ok(());
    }
    let done_ns = later(fault, now_ns, fault.slew_ns.unwrap_or(0))?;
    let steady_ns = wall.steady_at(done_ns);
    if steady_ns.unsigned_abs() > MAX_OFFSET_NS {
        return Err(out_of_range(fault, "no wall can be moved that far"));
    }
    let (low_ns, high_ns) = wall.jitter_bounds_ns(done_ns);
    let mut extremes = [steady_ns + low_ns, steady_ns + high_ns].into_iter();
    match extremes.find(|wall_ns| !SETTABLE_NS.contains(wall_ns)) {
        Some(wall_ns) if context.settable_range => {
            let why = format!(
                "it would put {} at {}, and Linux can only be set from 1970 until {}",
                whose(),
                format_date(wall_ns),
                format_date(SETTABLE_NS.end)
            );
            Err(out_of_range(fault, &why))
        }
        _ => Ok(()),
    }
}

fn out_of_range(fault: &Fault, why: &str) -> Error {
    Error::OutOfRange(format!("cannot apply `{fault}`: {why}"))
}
