//! Prints `tickline.h`.

use std::path::Path;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ffi = Path::new(env!("CARGO_MANIFEST_DIR"));
    cbindgen::Builder::new()
        .with_config(cbindgen::Config::from_file(ffi.join("cbindgen.toml"))?)
        .with_src(ffi.join("../core/src/abi/types.rs"))
        .with_src(ffi.join("src/lib.rs"))
        .generate()?
        .write(std::io::stdout());
    Ok(())
}
