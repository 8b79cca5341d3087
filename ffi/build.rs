//! Names the shared library by its ABI version.

fn main() {
    let os = std::env::var("CARGO_CFG_TARGET_OS").unwrap_or_default();
    if os == "macos" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libtickline.1.dylib");
    } else if os == "linux" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtickline.so.1");
        // The clock's own threads may outlive a `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
}
