//! Builds the preload with a cargo of its own. It has its own panic handler, so it cannot be an
//! ordinary dependency.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

/// Each source's place in the repository, and the link in `sources/` that puts it in the crate.
const SOURCES: [(&str, &str); 4] = [
    ("bindings/preload/Cargo.toml", "preload.toml"),
    ("bindings/preload/Cargo.lock", "preload.lock"),
    ("bindings/preload/src", "preload"),
    ("core/model/src", "model"),
];

/// How the outer build's settings start. Coverage or a sanitizer, for one, would tie the preload to
/// a runtime that other programs do not have.
const NOT_INHERITED: [&str; 3] = ["CARGO_BUILD_BUILD_DIR", "CARGO_PROFILE_", "RUSTC_W"];

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let target = variable("TARGET");
    let has_preload = target.ends_with("-linux-gnu")
        && ["x86_64-", "aarch64-"]
            .iter()
            .any(|processor| target.starts_with(processor));
    if !has_preload
        || ["DOCS_RS", "CARGO_CFG_MIRI"]
            .iter()
            .any(|name| env::var_os(name).is_some())
    {
        return fs::write(out.join("image"), []);
    }
    lay_out(&out)?;
    let preload = out.join("bindings/preload");
    // The locked versions if they are at hand, and otherwise those that the outer build fetched.
    if build(&preload, &target).is_err() {
        fs::remove_file(preload.join("Cargo.lock"))?;
        if let Err(error) = build(&preload, &target) {
            panic!(
                "cannot build tickline's preload; its `preload` feature can be turned off\n{error}"
            );
        }
    }
    let built = preload.join(format!("target/{target}/release/libtickline_preload.so"));
    fs::copy(built, out.join("image")).map(drop)
}

/// Copies the sources to where they stand in the repository, but under `out`.
fn lay_out(out: &Path) -> io::Result<()> {
    for (place, link) in SOURCES {
        // Some tools drop links when they unpack the repository.
        let source = Some(Path::new("sources").join(link)).filter(|link| link.exists());
        let source = source.unwrap_or_else(|| Path::new("../..").join(place));
        println!("cargo::rerun-if-changed={}", source.display());
        copy(&source, &out.join(place))?;
    }
    let version = variable("CARGO_PKG_VERSION");
    let model = format!(
        "[package]\nname = \"tickline-model\"\nversion = \"{version}\"\nedition = \"2024\"\n[workspace]\n"
    );
    fs::write(out.join("core/model/Cargo.toml"), model)
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if from.is_dir() {
        return fs::read_dir(from)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy(&from.join(&name), &to.join(&name))
        });
    }
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    // Not `fs::copy`, which would keep a read-only source's mode.
    fs::write(to, fs::read(from)?)
}

fn build(preload: &Path, target: &str) -> io::Result<()> {
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args([
        "build",
        "--release",
        "--offline",
        "--target-dir=target",
        "--target",
        target,
    ]);
    cargo
        .current_dir(preload)
        .env("CARGO_ENCODED_RUSTFLAGS", "");
    for (name, _) in env::vars_os() {
        if NOT_INHERITED
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            cargo.env_remove(name);
        }
    }
    let output = cargo.output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(String::from_utf8_lossy(&output.stderr))),
    }
}
