//! The Rust processes of the stress tests. The first argument names the part: see `../README.md`.

#[cfg(target_os = "linux")]
mod advancing;
#[cfg(target_os = "linux")]
mod scenario;
#[cfg(target_os = "linux")]
mod ticking;

#[cfg(target_os = "linux")]
const SECOND_NS: i64 = 1_000_000_000;

#[cfg(target_os = "linux")]
fn main() -> tickline::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let words: Vec<&str> = arguments.iter().map(String::as_str).collect();
    match words[..] {
        ["owner", name] => advancing::own(name),
        ["guest"] => advancing::advance(&tickline::Scheduler::attach()?, 0),
        ["cycler", name] => advancing::share_and_close(name),
        ["linked"] => ticking::linked(|_| Ok(())),
        ["linked-writer"] => ticking::linked_writer(),
        ["preloaded"] => ticking::preloaded(|| {}),
        ["preloaded-writer"] => ticking::preloaded_writer(),
        ["reader", name] => ticking::read_from_outside(name),
        ["client", port_file] => scenario::ask(port_file),
        ["conductor", ref plans @ ..] => scenario::conduct_all(plans),
        _ => panic!("no such part: {words:?}"),
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {}
