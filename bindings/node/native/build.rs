//! Lets the addon find Node's symbols, and turns the enums of `protocol.ts` into Rust.

use std::fmt::Write;
use std::path::Path;

const PROTOCOL: &str = "../src/protocol.ts";

fn main() {
    napi_build::setup();
    println!("cargo::rerun-if-changed={PROTOCOL}");
    let source = std::fs::read_to_string(PROTOCOL).expect("protocol.ts is in the package");
    let mut rust = String::new();
    for declaration in source.split("export enum ").skip(1) {
        let (name, rest) = declaration.split_once(" {").expect("an enum has a body");
        let lines = rest.lines().map(str::trim).take_while(|line| *line != "}");
        let members: Vec<_> = lines
            .filter(|line| !line.starts_with(['/', '*']))
            .filter_map(|line| line.strip_suffix(','))
            .collect();
        let all = members.iter().filter_map(|member| member.split(' ').next());
        let all: Vec<_> = all.map(|member| format!("Self::{member}")).collect();
        let (members, all) = (members.join(", "), all.join(", "));
        let _ = writeln!(
            rust,
            "#[derive(Clone, Copy, PartialEq, Eq)] pub enum {name} {{ {members} }}\n\
             impl {name} {{ pub const ALL: &[Self] = &[{all}]; }}"
        );
    }
    let out = std::env::var_os("OUT_DIR").expect("cargo sets it");
    std::fs::write(Path::new(&out).join("protocol.rs"), rust).expect("OUT_DIR is writable");
}
