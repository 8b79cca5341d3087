//! The comments that allow a use.

use std::collections::HashSet;
use std::ops::Range;

const ALLOW: &str = "tickline: allow";
const ALLOW_FILE: &str = "tickline: allow-file";

/// `None` if the whole file is allowed.
pub fn allowed_lines(
    source: &str,
    comments: Vec<Range<usize>>,
    line_of: impl Fn(usize) -> usize,
) -> Option<HashSet<usize>> {
    let mut allowed = HashSet::new();
    for Range { start, end } in comments {
        let comment = &source[start..end];
        if !comment.contains(ALLOW) {
            continue;
        } else if comment.contains(ALLOW_FILE) {
            return None;
        }
        let before = source[..start].rsplit('\n').next().unwrap_or_default();
        let after = source[end..].lines().next().unwrap_or_default();
        // In JSX, a comment stands in braces.
        let is_alone = matches!((before.trim(), after.trim()), ("", "") | ("{", "}"));
        allowed.extend(line_of(start)..=line_of(end) + usize::from(is_alone));
    }
    Some(allowed)
}
