//! Walls: reading them, faults, and waits for a date.

use napi::bindgen_prelude::BigInt;
use napi_derive::napi;
use tickline::wall::{Fault, Jitter};
use tickline::{Error, HostWall, Result};

use crate::calls::on_clock;
use crate::clock::Clock;
use crate::timers::date_token;
use crate::values::{Code, from_big};

#[napi(object)]
pub struct Choice {
    pub low: BigInt,
    pub high: BigInt,
    pub weight: f64,
}

/// Mirrors `FaultArguments` in native.ts.
#[napi(object)]
pub struct FaultArguments {
    pub kind: String,
    pub ns: Option<BigInt>,
    pub ppm: Option<f64>,
    pub text: Option<String>,
    pub choices: Option<Vec<Choice>>,
    pub seed: Option<BigInt>,
    pub slew_ns: Option<BigInt>,
    pub undo_after_ns: Option<BigInt>,
}

impl FaultArguments {
    fn to_fault(&self) -> Result<Fault> {
        let ns = |value: &Option<BigInt>| value.as_ref().map(from_big);
        let fault = match (self.kind.as_str(), ns(&self.ns), self.text.as_deref()) {
            ("jump", Some(by_ns), _) => Fault::jump(by_ns),
            ("set", Some(wall_ns), _) => Fault::set(wall_ns),
            ("drift", _, Some(rate)) => Fault::drift_text(rate)?,
            ("drift", ..) => Fault::drift(self.ppm.unwrap_or(f64::NAN))?,
            ("jitter", None, Some("off")) => Fault::jitter_off(),
            ("jitter", Some(period_ns), text) => Fault::jitter(self.to_jitter(text, period_ns)?),
            ("jitter", ..) => {
                return Err(Error::InvalidInput(
                    "a jitter needs a period, such as { every: \"5m\" }".into(),
                ));
            }
            ("text", _, text) => return text.unwrap_or_default().parse(),
            ("leap", _, kind) => Fault::leap(kind.unwrap_or_default().parse()?),
            _ => Fault::reset(),
        };
        Ok(fault
            .slew(ns(&self.slew_ns))
            .undo_after(ns(&self.undo_after_ns)))
    }

    fn to_jitter(&self, text: Option<&str>, period_ns: i128) -> Result<Jitter> {
        let jitter = match text {
            Some(text) => Jitter::parse(text, period_ns),
            None => Jitter::new(
                self.choices.iter().flatten().map(Choice::to_core),
                period_ns,
            ),
        };
        Ok(jitter?.seed(self.seed.as_ref().map(|seed| seed.get_u64().1)))
    }
}

impl Choice {
    fn to_core(&self) -> (i128, i128, u32) {
        // The core refuses a weight of 0, which is what a fraction becomes.
        let weight = if self.weight.fract() == 0.0 {
            self.weight as u32
        } else {
            0
        };
        (from_big(&self.low), from_big(&self.high), weight)
    }
}

/// No host is this process's own wall, and the empty one is the common wall.
fn wall_of(clock: &Clock, host: Option<String>) -> Result<HostWall> {
    let scheduler = clock.scheduler();
    host.map_or_else(
        || Ok(scheduler.own_wall()),
        |host| scheduler.wall(host.as_str()),
    )
}

#[napi]
pub fn wall_ns(id: u32, host: Option<String>) -> napi::Result<i128, Code> {
    on_clock(id, |clock| Ok(wall_of(clock, host)?.now_ns()))
}

#[napi]
pub fn set_date(id: u32, wall_ns: BigInt) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        clock.scheduler().wall(None)?.set(from_big(&wall_ns))?;
        clock.is_endless.set(false);
        Ok(())
    })
}

#[napi]
pub fn apply_fault(id: u32, host: Option<String>, fault: FaultArguments) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        wall_of(clock, host)?.apply(&fault.to_fault()?)?;
        clock.is_pinned.set(true);
        Ok(())
    })
}

#[napi]
pub fn arm_at_wall(
    id: u32,
    slot: u32,
    host: Option<String>,
    wall_ns: BigInt,
) -> napi::Result<(), Code> {
    on_clock(id, |clock| {
        let timer = wall_of(clock, host)?.arm(from_big(&wall_ns), date_token(slot))?;
        clock.timers.borrow_mut().keep(slot, timer);
        clock.is_pinned.set(true);
        Ok(())
    })
}
