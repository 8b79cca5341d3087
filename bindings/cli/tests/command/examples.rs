//! Each example checks by itself that its bug shows, shows again, and is gone with the fix.

use crate::sandbox::{Sandbox, stdout};

#[track_caller]
fn assert_finds(example: &str, finding: &str) {
    let script = format!(
        "{}/../../examples/faults/{example}/run.sh",
        env!("CARGO_MANIFEST_DIR")
    );
    let sandbox = Sandbox::new();
    let printed = stdout(&mut sandbox.program(script));
    assert!(printed.contains(finding), "{printed}");
}

#[test]
fn two_leaders() {
    assert_finds("two-leaders", "largest skew tolerated: 2550ms");
}

#[test]
fn token_expiry() {
    assert_finds("token-expiry", "report 13 lost: its token had 1.2s left");
}

#[test]
fn daylight_saving() {
    assert_finds(
        "daylight-saving",
        "invoices sent again at 2030-11-03 01:30:29 EST",
    );
}

#[test]
fn leap_second() {
    assert_finds("leap-second", "call 14 took a negative time: -552 ms");
}
