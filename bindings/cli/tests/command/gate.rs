//! In the files under `tests/gate`, each line that has the word REAL must be reported, and no other.

use std::fs;
use std::path::{Path, PathBuf};

use crate::sandbox::{Sandbox, text};

const USE: &str = "import time\ntime.sleep(1)\n";

fn samples() -> Vec<(String, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/gate");
    let read = |path: PathBuf| {
        let name = path.file_name().unwrap().to_string_lossy().into();
        (name, fs::read_to_string(path).unwrap())
    };
    let files = fs::read_dir(folder).unwrap();
    files.map(|file| read(file.unwrap().path())).collect()
}

fn with_files<T: AsRef<[u8]>>(files: &[(&str, T)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, content) in files {
        fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
        fs::write(sandbox.path(name), content).unwrap();
    }
    sandbox
}

/// The `path:line` of each use.
#[track_caller]
fn places(sandbox: &Sandbox, words: &str) -> Vec<String> {
    let output = sandbox.command(words).output().unwrap();
    let lines = text(&output.stdout);
    let places = lines.lines().map(|line| line.split(": ").next().unwrap());
    let places = Vec::from_iter(places.map(String::from));
    let status = i32::from(!places.is_empty());
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    places
}

#[track_caller]
fn assert_samples_are_read_when_saved_by(save: impl Fn(&str) -> Vec<u8>) {
    for (name, source) in samples() {
        let marked = (1..)
            .zip(source.lines())
            .filter(|(_, line)| line.contains("REAL"));
        let expected = Vec::from_iter(marked.map(|(number, _)| format!("{name}:{number}")));
        assert_eq!(
            places(&with_files(&[(&name, save(&source))]), "gate"),
            expected
        );
    }
}

#[test]
fn finds_each_use_and_nothing_else_in_every_language() {
    assert_samples_are_read_when_saved_by(|source| source.into());
}

#[test]
fn line_endings_marks_and_encodings_change_nothing() {
    assert_samples_are_read_when_saved_by(|source| source.replace('\n', "\r\n").into());
    assert_samples_are_read_when_saved_by(|source| source.replace('\n', "\r").into());
    assert_samples_are_read_when_saved_by(|source| format!("\u{feff}{source}").into());
    let latin_1 = |source: &str| source.chars().map(|letter| letter as u8).collect();
    assert_samples_are_read_when_saved_by(latin_1);
    assert_samples_are_read_when_saved_by(|source| {
        let units = std::iter::once(0xfeff).chain(source.encode_utf16());
        units.flat_map(u16::to_le_bytes).collect()
    });
}

#[test]
fn says_what_to_use_instead() {
    let output = with_files(&[("src/a.py", USE)])
        .command("gate src")
        .output();
    assert_eq!(
        text(&output.unwrap().stdout),
        "src/a.py:2: `time.sleep` waits on real time; use clock.sleep()\n"
    );
}

#[test]
fn skips_what_git_ignores_and_other_peoples_code_but_not_hidden_files() {
    let sandbox = with_files(&[
        (".gitignore", "made/\n"),
        ("made/a.py", USE),
        ("node_modules/a.js", "Date.now()"),
        ("env/pyvenv.cfg", ""),
        ("env/a.py", USE),
        (".ci/a.py", USE),
        ("script", "#!/usr/bin/env python3\nimport time\ntime.time()"),
        ("notes.txt", USE),
    ]);
    assert_eq!(places(&sandbox, "gate"), [".ci/a.py:2", "script:3"]);
    assert_eq!(
        places(&sandbox, "gate made/a.py made/a.py"),
        ["made/a.py:2"]
    );
}

#[test]
fn lists_above_the_repository_hide_nothing() {
    let sandbox = with_files(&[
        (".gitignore", "*\n"),
        (".tickline-allow", "*\n"),
        ("project/.git/HEAD", ""),
        ("project/a.py", USE),
    ]);
    assert_eq!(places(&sandbox, "gate project"), ["project/a.py:2"]);
}

#[test]
fn allow_lists_hold_however_a_file_is_reached() {
    let sandbox = with_files(&[
        (
            ".tickline-allow",
            "\u{feff}/main.py\r\n# Why.\r\ntools/\r\n",
        ),
        ("main.py", USE),
        ("src/main.py", USE),
        ("src/whole.py", &format!("# tickline: allow-file\n{USE}")),
        ("tools/.tickline-allow", "!strict.py\n"),
        ("tools/deep/a.py", USE),
        ("tools/strict.py", USE),
    ]);
    assert_eq!(
        places(&sandbox, "gate"),
        ["src/main.py:2", "tools/strict.py:2"]
    );
    assert_eq!(
        places(&sandbox, "gate main.py src/../tools/deep/a.py"),
        [""; 0]
    );
    assert_eq!(
        places(&sandbox, "gate --allow ./src --allow s*.py"),
        [""; 0]
    );
}

#[test]
fn what_cannot_be_checked_is_an_error_and_not_a_pass() {
    let sandbox = with_files(&[("notes/a.txt", ""), ("wide.py", "i\0m\0"), ("a.py", "")]);
    sandbox.assert_fails("gate missing", 2, "cannot read missing");
    sandbox.assert_fails("gate notes", 2, "found no Rust, C, C++");
    sandbox.assert_fails("gate", 2, "cannot check wide.py: it is binary");
    sandbox.assert_fails("gate --allow {a", 2, "{a");
    assert_eq!(places(&sandbox, "gate --allow wide.py"), [""; 0]);
}

#[test]
fn an_allow_list_may_be_saved_on_windows() {
    let list = "\u{feff}./a.py\r\nb.py\r\n";
    let wide = list.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for list in [list.into(), wide] {
        let files = [
            (".tickline-allow", list),
            ("a.py", Vec::from(USE)),
            ("c.py", USE.into()),
        ];
        assert_eq!(places(&with_files(&files), "gate"), ["c.py:2"]);
    }
}

#[rustfmt::skip]
const PIECES: [&str; 40] = [
    "\"", "'", "`", "${", "{", "}", "(", ")", "[", "]", "<", ">", "</", "/>", "/", "/*", "*/", "//",
    "#", "\\", "\n", "\r", "r#\"", "R\"(", "f'", "\"\"\"", "::", ".", ",", ";", "=", "=>", ":", "é", "𝄞",
    " as ", "use ", "import ", "const ", "using ",
];

/// A sample, with pieces of syntax and of itself put in at random.
fn break_up(source: &str, rng: &mut tickline::Rng) -> String {
    let mut below = |limit: usize| rng.next_u32() as usize % limit;
    let (whole, mut letters) = (
        Vec::from_iter(source.chars()),
        Vec::from_iter(source.chars()),
    );
    for _ in 0..=below(12) {
        let start = below(letters.len() + 1);
        let end = letters.len().min(start + below(4) * below(4) * below(40));
        let piece: Vec<_> = match below(3) {
            0 => whole
                .iter()
                .skip(below(whole.len()))
                .take(below(60))
                .copied()
                .collect(),
            _ => PIECES[below(PIECES.len())].chars().collect(),
        };
        letters.splice(start..end, piece);
    }
    String::from_iter(letters)
}

/// A file is passed over for lack of certain words, so a comment that has them all must not matter.
#[test]
fn broken_source_is_read_the_same_whatever_a_comment_says() {
    let scale: u64 = std::env::var("FUZZ_SCALE").map_or(1, |scale| scale.parse().unwrap());
    for seed in 0..scale {
        let mut rng = tickline::Rng::new(seed);
        let (plain, wordy) = (Sandbox::new(), Sandbox::new());
        for (name, source) in samples() {
            let words = source.replace(
                |letter: char| !letter.is_alphanumeric() && letter != '_',
                " ",
            );
            let mark = if name.ends_with(".py") { "#" } else { "//" };
            for round in 0..100 {
                let (name, broken) = (format!("{round}{name}"), break_up(&source, &mut rng));
                fs::write(plain.path(&name), format!("{mark}\n{broken}")).unwrap();
                fs::write(wordy.path(&name), format!("{mark}{words}\n{broken}")).unwrap();
            }
        }
        let found = places(&plain, "gate");
        assert!(found.len() > 1_000);
        assert!(found == places(&wordy, "gate"), "seed {seed}");
    }
}

#[test]
fn deep_nesting_and_circles_of_aliases_come_to_an_end() {
    let circle = "var a=b.x,q;var a=c.x;var a=Date.x;var b=a.x;var b=c.y;var c=a.y;var c=b.y;a();";
    let mut files = Vec::new();
    for (name, source) in samples() {
        for (round, opening) in ["`${", "<a>{", "f'{", "{", "(", "/*", circle]
            .iter()
            .enumerate()
        {
            files.push((
                format!("{round}{name}"),
                source.clone() + &opening.repeat(500),
            ));
        }
    }
    let files = Vec::from_iter(files.iter().map(|(name, text)| (&name[..], text)));
    assert!(!places(&with_files(&files), "gate").is_empty());
}
