//! The replayer.

use std::time::Duration;

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use tickline::recording::{self, Entry, Event, Turn, Value};

use super::due;
use super::inspect::Recording;
use super::wire::Wire;
use crate::values::{Code, guarded};

#[napi]
pub struct Replayer(recording::Replayer);

fn wait(pause: Duration) -> Vec<Value> {
    vec!["wait".into(), (pause.as_secs_f64() * 1e3).into()]
}

#[napi]
impl Replayer {
    #[napi(constructor)]
    pub fn new(recording: &Recording, stall_limit_ms: Option<f64>) -> Self {
        let replayer = recording::Replayer::new(&recording.0);
        if let Some(limit_ms) = stall_limit_ms {
            let limit = Duration::try_from_secs_f64(limit_ms / 1e3);
            replayer.set_stall_limit(limit.unwrap_or(Duration::MAX));
        }
        Self(replayer)
    }

    #[napi]
    pub fn read(&self, source: String) -> napi::Result<Wire, Code> {
        guarded(|| self.0.read(&source).map(Wire))
    }

    #[napi]
    pub fn draw(&self, source: String) -> napi::Result<Wire, Code> {
        guarded(|| self.0.draw(&source).map(Wire))
    }

    #[napi]
    pub fn draw_bytes(&self, source: String, length: u32) -> napi::Result<Buffer, Code> {
        guarded(|| Ok(self.0.draw_bytes(&source, length as usize)?.into()))
    }

    #[napi]
    pub fn arm(&self, name: String, delay_ms: f64, repeats: bool) -> napi::Result<f64, Code> {
        guarded(|| Ok(self.0.arm(&name, due(delay_ms, repeats))? as f64))
    }

    #[napi]
    pub fn cancel(&self, id: f64) -> napi::Result<(), Code> {
        guarded(|| self.0.cancel(id as u64))
    }

    #[napi]
    pub fn call(&self, kind: String, name: String, arguments: Wire) -> napi::Result<f64, Code> {
        guarded(|| Ok(self.0.call(&kind, &name, arguments.0)? as f64))
    }

    /// The arguments of the next event, if that is a call of `kind`.
    #[napi]
    pub fn next_arguments(&self, kind: String) -> napi::Result<Wire, Code> {
        let arguments = |next: Option<&Entry>| match &next?.event {
            event @ Event::Call { kind: its, .. } if *its == kind => event.value().cloned(),
            _ => None,
        };
        guarded(|| Ok(Wire(self.0.peek(arguments)?.into())))
    }

    /// Whether the next event is the outcome of `call`, in a wrapper of the type `marker`.
    #[napi]
    pub fn ends_next_as(&self, call: f64, marker: String) -> napi::Result<bool, Code> {
        guarded(|| self.0.ends_next_as(call as u64, &marker))
    }

    /// What happens next, as a list that starts with its name.
    #[napi]
    pub fn turn(&self) -> napi::Result<Vec<Wire>, Code> {
        guarded(|| {
            let turn = match self.0.turn()? {
                Turn::Fire { timer, .. } => vec!["fire".into(), timer.into()],
                Turn::Complete { call, outcome } => {
                    let is_ok = outcome.is_ok().into();
                    let (Ok(value) | Err(value)) = outcome;
                    vec!["complete".into(), call.into(), is_ok, value]
                }
                Turn::Input { name, value } => vec!["input".into(), name.into(), value],
                // The reads that a fault changed are in the recording.
                Turn::Fault { .. } => wait(Duration::ZERO),
                Turn::Wait(pause) => wait(pause),
                Turn::End => wait(self.0.linger()?),
            };
            Ok(turn.into_iter().map(Wire).collect())
        })
    }

    /// Always throws.
    #[napi]
    pub fn diverge(&self, actual: String) -> napi::Result<(), Code> {
        guarded(|| Err(self.0.diverge(&actual)))
    }

    #[napi]
    pub fn divergence(&self) -> Option<(f64, String, String)> {
        let found = self.0.divergence()?;
        Some((found.sequence as f64, found.expected, found.actual))
    }

    /// Gives the events at which the program was handed a redacted value.
    #[napi]
    pub fn finish(&self) -> napi::Result<Wire, Code> {
        guarded(|| Ok(Wire(Value::list(self.0.finish()?.redacted))))
    }
}
