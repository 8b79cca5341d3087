//! State that the GIL guards.

use pyo3::Python;

/// Lets a value that is not `Sync`, such as a `Cell` or a `RefCell`, live in a static or a frozen
/// class. The module needs the GIL and loads in the main interpreter only, so one thread at a time
/// has a `Python` token.
///
/// Python code can hand the GIL to another thread, so no `RefCell` borrow may span a call into it.
/// Dropping a Python object is such a call.
#[derive(Default)]
pub struct GilCell<T>(T);

// SAFETY: `get` is the only way in, and it asks for proof that the GIL is held.
unsafe impl<T> Sync for GilCell<T> {}
// SAFETY: cells live in statics, which never drop, or in Python objects, which drop under the GIL.
unsafe impl<T> Send for GilCell<T> {}

impl<T> GilCell<T> {
    pub const fn new(value: T) -> Self {
        Self(value)
    }

    #[inline(always)]
    pub fn get(&self, _: Python<'_>) -> &T {
        &self.0
    }
}
