//! The enums of `src/protocol.ts`, which says what each member means.

#![allow(dead_code, reason = "some members are only for JavaScript")]

include!(concat!(env!("OUT_DIR"), "/protocol.rs"));

// The core's classes are sent by their own numbers.
const _: () = {
    assert!(Class::Immediate as u8 == tickline::Class::Immediate as u8);
    assert!(Class::Ordinary as u8 == tickline::Class::Ordinary as u8);
    assert!(Class::Idle as u8 == tickline::Class::Idle as u8);
};
