use serde_json::json;

use crate::sandbox::{START, Sandbox, stdout};

#[test]
fn a_hosts_wall_is_the_common_offset_plus_its_own() {
    let sandbox = Sandbox::with_timeline();
    sandbox.ok("clock t jump +1h");
    sandbox.ok("clock t jump -10m --host a");
    let a = sandbox.json("clock t --host a");
    assert_eq!(a["now_ns"], "1893456000000000000");
    assert_eq!(a["wall_ns"], "1893459000000000000");
    assert_eq!(
        sandbox.json("clock t --host b")["wall"],
        "2030-01-01T01:00:00Z"
    );
    for (host, expected) in [("a", "00:50:00"), ("b", "01:00:00")] {
        let options = format!("--timeline t --host {host}");
        assert_eq!(stdout(&mut sandbox.script(&options, "date +%T")), expected);
    }
}

#[test]
fn every_fault_in_force_is_shown_and_a_fault_prints_the_same() {
    let sandbox = Sandbox::with_timeline();
    sandbox.ok("clock t jump 1s");
    sandbox.ok("clock t leap insert");
    sandbox.ok("clock t --host a drift +300ppm");
    sandbox.ok("clock t jitter -5ms --every 4s --seed 7 --host a");
    let printed = sandbox.ok("clock t jump +6s --slew 20s --host a --for 5m");
    assert_eq!(printed, sandbox.ok("clock t"));
    sandbox.ok("advance t 10s");
    let expected = "\
now       2030-01-01T00:00:10Z
wall      2030-01-01T00:00:11Z  offset +1s
  leap    insert in 23h59m49s
host a    2030-01-01T00:00:13.998Z  offset +3.998s
  own     +2.998s
  drift   +300ppm
  slew    +3s of +6s to go, ends in 10s
  jitter  -5ms --every 4s --seed 7 (draw 3 is -5ms)
  undo    jump -6s --slew 20s in 4m50s";
    assert_eq!(sandbox.ok("clock t"), expected);
    let host = json!({
        "host": "a",
        "wall": "2030-01-01T00:00:13.998Z",
        "wall_ns": "1893456013998000000",
        "offset_ns": "3998000000",
        "out_of_range": false,
        "own_offset_ns": "2998000000",
        "drift_ppm": 300.0,
        "slew": {
            "by_ns": "6000000000",
            "left_ns": "3000000000",
            "over_ns": "20000000000",
            "ends_ns": "1893456020000000000",
        },
        "jitter": {
            "choices": [{"low_ns": "-5000000", "high_ns": "-5000000", "weight": 1}],
            "every_ns": "4000000000",
            "seed": "7",
            "draws": 3,
            "offset_ns": "-5000000",
            "next_ns": "1893456012000000000",
        },
        "leap": null,
        "undo": {"fault": "jump -6s --slew 20s", "at_ns": "1893456300000000000"},
    });
    let report = sandbox.json("clock t");
    assert_eq!(report["hosts"], json!([host]));
    let leap = json!({"kind": "insert", "at_ns": "1893542399000000000"});
    assert_eq!(report["common"]["leap"], leap);
}

#[test]
fn values_need_no_quotes_and_no_double_dash() {
    let sandbox = Sandbox::with_timeline();
    let wall = |fault: &str| sandbox.json(&format!("clock t {fault}"))["wall"].clone();
    assert_eq!(wall("jump -2s"), "2029-12-31T23:59:58Z");
    assert_eq!(wall("jump -1h 30m"), "2029-12-31T22:29:58Z");
    assert_eq!(
        wall("set 2031-02-03 04:05:06 +01:00"),
        "2031-02-03T03:05:06Z"
    );
    assert_eq!(
        wall("set 2031-02-03 04:05:06 -05:00"),
        "2031-02-03T09:05:06Z"
    );
    assert_eq!(wall("set @1893456000"), START);
    assert_eq!(sandbox.ok("advance t 1h 30m"), "2030-01-01T01:30:00Z");
}

#[test]
fn a_date_with_no_zone_is_local() {
    let sandbox = Sandbox::new();
    stdout(
        sandbox
            .command("create t --at 2030-07-01")
            .env("TZ", "America/New_York"),
    );
    assert_eq!(sandbox.json("clock t")["now"], "2030-07-01T04:00:00Z");
    let output = sandbox
        .command("clock t set 2030-07-01")
        .env("TZ", "Nowhere/Town")
        .output();
    crate::sandbox::assert_failure(output.unwrap(), 2, "is not a known zone");
}

#[test]
fn a_refused_fault_changes_nothing() {
    let sandbox = Sandbox::with_timeline();
    let before = sandbox.json("clock t");
    sandbox.assert_fails("clock t jump +6s --slew 11s --host a", 2, "at least 12s");
    sandbox.assert_fails("clock t set 1969-12-31 --host a", 2, "from 1970");
    sandbox.assert_fails("clock t leap insert --host a", 2, "common to all hosts");
    sandbox.assert_fails("clock t jump 5", 2, "write 5s");
    sandbox.assert_fails("clock t jump 1 month", 2, "vary in length");
    sandbox.assert_fails("clock t set 03/04/2030", 2, "as in 2030-04-03");
    sandbox.assert_fails("clock t jump 1s --host=", 2, "--host");
    sandbox.assert_fails("clock t jump 1s --hots a", 2, "--hots");
    sandbox.assert_fails("clock t jump 1s --for -5s", 2, "more than 0");
    assert_eq!(sandbox.json("clock t"), before);
}

#[test]
fn a_wall_that_drifts_out_of_range_is_flagged() {
    let sandbox = Sandbox::with_timeline();
    sandbox.ok("clock t set 2232-04-18T23:47:15Z --host a");
    sandbox.ok("advance t 1s");
    assert_eq!(sandbox.json("clock t --host a")["out_of_range"], true);
    assert!(sandbox.ok("clock t").contains("outside the dates"));
}

#[test]
fn a_copy_draws_on_from_the_same_point_and_then_goes_its_own_way() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("create t --at {START} --seed 9"));
    sandbox.ok("clock t jitter -80ms:80ms --every 5m --host a");
    sandbox.ok("clock t drift 300ppm --for 2h");
    sandbox.ok("advance t 1h");
    sandbox.ok("create copy --from t");
    for name in ["t", "copy"] {
        sandbox.ok(&format!("advance {name} 3h"));
        sandbox.ok(&format!("clock {name} jitter 0:1s --every 1s --host b"));
    }
    let original = sandbox.ok("clock t");
    assert_eq!(sandbox.ok("clock copy"), original);
    assert!(original.contains("draw 49"), "{original}");
    sandbox.ok("clock copy reset");
    assert_eq!(sandbox.ok("clock t"), original);
}

#[test]
fn a_fault_reaches_a_running_program_on_a_live_timeline() {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("create t --live --at {START}"));
    let script =
        "printf '%(%Y)T '; tickline clock t jump 400d --host a >/dev/null; printf '%(%Y)T'";
    assert_eq!(
        stdout(&mut sandbox.script("--timeline t --host a", script)),
        "2030 2031"
    );
    sandbox.assert_fails("advance t 1s", 2, "follows real time");
}
