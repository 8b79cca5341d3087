//! The recorder. A timer or a call is known by its sequence number.

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use tickline::recording::{self, RecordOptions, Redaction};

use super::due;
use super::wire::Wire;
use crate::values::{Code, guarded};

/// Rules for redaction, checked once however many recordings use them.
#[napi]
pub struct Rules(Redaction);

#[napi]
impl Rules {
    #[napi(constructor)]
    pub fn new(is_on: bool, rules: Vec<(String, String)>) -> napi::Result<Self, Code> {
        let start = if is_on {
            Redaction::default()
        } else {
            Redaction::off()
        };
        let mut rules = rules.iter();
        guarded(|| rules.try_fold(start, |all, (option, text)| all.rule(option, text))).map(Self)
    }
}

#[napi]
pub struct Recorder(recording::Recorder);

#[napi]
impl Recorder {
    /// With no path, the recording is kept in memory.
    #[napi(constructor)]
    pub fn new(path: Option<String>, rules: &Rules, about: Wire) -> Self {
        let options = RecordOptions {
            redaction: rules.0.clone(),
            about: about.0,
            ..RecordOptions::default()
        };
        Self(match path {
            Some(path) => recording::Recorder::create_or_report(path, options),
            None => recording::Recorder::in_memory(options),
        })
    }

    #[napi(catch_unwind)]
    pub fn read(&self, source: String, value: Wire) {
        self.0.read(&source, value.0);
    }

    #[napi(catch_unwind)]
    pub fn draw(&self, source: String, value: Wire) {
        self.0.draw(&source, value.0);
    }

    #[napi(catch_unwind)]
    pub fn arm(&self, name: String, delay_ms: f64, repeats: bool) -> f64 {
        self.0.arm(&name, due(delay_ms, repeats)) as f64
    }

    #[napi(catch_unwind)]
    pub fn fire(&self, timer: f64) {
        self.0.fire(timer as u64);
    }

    #[napi(catch_unwind)]
    pub fn cancel(&self, id: f64) {
        self.0.cancel(id as u64);
    }

    #[napi(catch_unwind)]
    pub fn call(&self, kind: String, name: String, arguments: Wire, names: Vec<String>) -> f64 {
        let Wire(mut arguments) = arguments;
        self.0.redact_parameters(&names, &mut arguments);
        self.0.call(&kind, &name, arguments) as f64
    }

    #[napi(catch_unwind)]
    pub fn complete(&self, call: f64, is_ok: bool, value: Wire) {
        let outcome = if is_ok { Ok(value.0) } else { Err(value.0) };
        self.0.complete(call as u64, outcome);
    }

    #[napi(catch_unwind)]
    pub fn input(&self, name: String, value: Wire) {
        self.0.input(&name, value.0);
    }

    #[napi(catch_unwind)]
    pub fn note(&self, name: String, value: Wire) {
        self.0.note(&name, value.0);
    }

    #[napi(catch_unwind)]
    pub fn fail(&self, why: String) {
        self.0.fail(&why);
    }

    /// Gives a recording that was made in memory. An error has been reported already.
    #[napi]
    pub fn finish(&self) -> napi::Result<Buffer, Code> {
        guarded(|| Ok(self.0.finish()?.bytes.into()))
    }
}

#[napi]
pub fn save_recording(bytes: &[u8], path: String) -> napi::Result<(), Code> {
    guarded(|| recording::save(bytes, path))
}
