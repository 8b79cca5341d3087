//! The seeded generator, which gives the same stream in every language.

use pyo3::prelude::*;

/// Draws the same stream from the same seed, in every language. It is not for secrets.
#[pyclass(module = "tickline")]
pub struct Rng(tickline::Rng);

#[pymethods]
impl Rng {
    #[new]
    fn new(seed: u64) -> Self {
        Self(tickline::Rng::new(seed))
    }

    /// The next 32 bits.
    fn next_u32(&mut self) -> u32 {
        self.0.next_u32()
    }

    /// The next number from 0 up to, but not including, 1.
    fn random(&mut self) -> f64 {
        self.0.next_f64()
    }
}
