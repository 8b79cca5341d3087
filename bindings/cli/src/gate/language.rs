//! Which language a file is in.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    C,
    /// Headers too, since a `.h` may be either.
    Cpp,
    Python,
    /// And TypeScript. In a `.ts` file, `<T>` is a cast and never an element.
    JavaScript {
        has_jsx: bool,
    },
}

impl Language {
    pub fn of_path(path: &Path) -> Option<Self> {
        let ending = path.extension()?.to_str()?;
        Some(match &ending.to_ascii_lowercase()[..] {
            "rs" => Self::Rust,
            "c" if ending == "c" => Self::C,
            "c" | "cc" | "cpp" | "cxx" | "c++" | "cppm" | "ixx" => Self::Cpp,
            "h" | "hh" | "hpp" | "hxx" | "h++" | "inl" | "ipp" | "tpp" => Self::Cpp,
            "py" | "pyw" => Self::Python,
            "js" | "mjs" | "cjs" | "jsx" | "tsx" => Self::JavaScript { has_jsx: true },
            "ts" | "mts" | "cts" => Self::JavaScript { has_jsx: false },
            _ => return None,
        })
    }

    /// For a script whose name does not tell.
    pub fn of_shebang(start: &str) -> Option<Self> {
        let line = start.strip_prefix("#!")?.lines().next()?;
        line.split(['/', ' ']).find_map(|word| match word {
            "node" | "nodejs" => Some(Self::JavaScript { has_jsx: false }),
            _ => word.starts_with("python").then_some(Self::Python),
        })
    }

    pub fn is_c(self) -> bool {
        matches!(self, Self::C | Self::Cpp)
    }

    pub fn is_javascript(self) -> bool {
        matches!(self, Self::JavaScript { .. })
    }

    /// What stands between the parts of a name.
    pub fn separator(self) -> &'static str {
        match self {
            Self::Rust | Self::C | Self::Cpp => "::",
            Self::Python | Self::JavaScript { .. } => ".",
        }
    }
}
