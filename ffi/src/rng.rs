//! The seeded generator.

use tickline::Rng;
use tickline::abi::*;

/// A generator that gives the same stream for a seed in every language. Not for secrets.
#[repr(C)]
pub struct tickline_rng {
    /// Set by `tickline_rng_seed`.
    pub state: u32,
}

unsafe fn draw<T>(rng: *mut tickline_rng, out: *mut T, next: fn(&mut Rng) -> T) -> tickline_status {
    guard(|| {
        // SAFETY: the caller passes NULL or valid pointers, and both types are one `u32`.
        unsafe {
            if rng.as_ref().ok_or_else(|| Failure::null("rng"))?.state == 0 {
                return Err(Failure(
                    TICKLINE_INVALID_ARGUMENT,
                    "`rng` has not been seeded".into(),
                ));
            }
            if out.is_null() {
                return Err(Failure::null("out"));
            }
            out.write(next(&mut *rng.cast()));
        }
        Ok(())
    })
}

/// Starts a generator. Any seed is good, 0 included.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_rng_seed(rng: *mut tickline_rng, seed: u64) -> tickline_status {
    if rng.is_null() {
        return Failure::null("rng").report();
    }
    // SAFETY: not NULL, so valid by the caller's promise; both types are one `u32`.
    unsafe { rng.cast::<Rng>().write(Rng::new(seed)) };
    TICKLINE_OK
}

/// Draws 32 bits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_rng_next_u32(
    rng: *mut tickline_rng,
    out: *mut u32,
) -> tickline_status {
    // SAFETY: the caller passes NULL or valid pointers.
    unsafe { draw(rng, out, Rng::next_u32) }
}

/// Draws a number between 0 and 1, exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tickline_rng_next_double(
    rng: *mut tickline_rng,
    out: *mut f64,
) -> tickline_status {
    // SAFETY: the caller passes NULL or valid pointers.
    unsafe { draw(rng, out, Rng::next_f64) }
}
