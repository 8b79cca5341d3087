use crate::sandbox::{Sandbox, stdout};

const SUBCOMMANDS: [&str; 9] = [
    "run", "create", "advance", "suspend", "clock", "status", "logs", "list", "remove",
];

#[test]
fn each_subcommand_has_help_with_examples_and_a_manual_page() {
    let sandbox = Sandbox::new();
    sandbox.ok("man pages");
    assert!(sandbox.ok("man").contains(".TH tickline 1"));
    for name in SUBCOMMANDS {
        let help = sandbox.ok(&format!("{name} --help"));
        assert!(
            help.contains(&format!("Examples:\n  tickline {name}")),
            "{help}"
        );
        let page = std::fs::read_to_string(sandbox.path(&format!("pages/tickline-{name}.1")));
        assert!(page.unwrap().contains("Examples:"));
    }
}

#[test]
fn bash_completes_subcommands_and_options() {
    let script = r#"
        source <(tickline completions bash)
        try() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _tickline "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[*]}"; }
        try tickline adv
        try tickline clock --sl"#;
    let sandbox = Sandbox::new();
    assert_eq!(
        stdout(sandbox.program("bash").args(["-c", script])),
        "advance\n--slew"
    );
}
