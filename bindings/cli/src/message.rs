//! Messages for a person.

/// As `eprintln!`, but a closed standard error is no reason to panic.
macro_rules! say {
    ($($argument:tt)*) => {{
        let line = format!("{}\n", format_args!($($argument)*));
        let _ = std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes());
    }};
}
