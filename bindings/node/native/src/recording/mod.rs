//! The core's recorder, replayer and ways of looking inside, for `src/recording`.

mod http;
mod inspect;
mod recorder;
mod replayer;
mod wire;

use tickline::recording::Due;

use crate::values::MS_NS;

fn due(delay_ms: f64, repeats: bool) -> Due {
    let delay_ns = (delay_ms * MS_NS as f64) as i64;
    match repeats {
        true => Due::Every(delay_ns),
        false => Due::After(delay_ns),
    }
}
