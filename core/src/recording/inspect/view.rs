//! A recording as one HTML page that needs nothing else.

use std::io::{self, Write};

use serde_json::json;

use crate::error::Result;
use crate::recording::event::{Entry, Event};
use crate::recording::value::{Plain, cut};
use crate::text::format_date;

/// The most events on a page. A browser copes with that many.
pub const MAX_VIEWED: usize = 200_000;
/// How much of one event's text is kept, and of all events' before each is kept brief.
const TEXT_BYTES: usize = 4000;
const PAGE_BYTES: usize = 32 << 20;

const PAGE: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
const SCRIPT: &str = include_str!("page/page.js");

/// Writes the page, and says whether all of `entries` fitted on it.
///
/// Recorded text reaches the page only as JSON, and the page's script sets it only as text.
pub fn write_view(
    title: &str,
    mut entries: impl Iterator<Item = Result<Entry>>,
    out: &mut impl Write,
) -> io::Result<bool> {
    let page = PAGE
        .replace("/* style */", STYLE)
        .replace("/* script */", SCRIPT);
    let (before, after) = page
        .split_once("/* data */")
        .expect("the page has a place for its data");
    write!(
        out,
        "{before}{{\"title\":{},\"events\":[",
        escaped(&json!(title))
    )?;
    let (mut start_ns, mut written) = (None, 0);
    for entry in entries.by_ref().take(MAX_VIEWED) {
        let Entry {
            sequence,
            time_ns,
            host,
            event,
            ..
        } = entry.map_err(io::Error::other)?;
        let row = escaped(&json!([
            sequence,
            time_ns.abs_diff(*start_ns.get_or_insert(time_ns)),
            format_date(time_ns.into()),
            cut(&Plain(&host), 200),
            event.type_name(),
            cut(&Plain(event.name().unwrap_or_default()), 200),
            event.subject(),
            matches!(
                event,
                Event::Complete {
                    outcome: Err(_),
                    ..
                }
            ),
            cut(
                &format_args!("{event:#}"),
                if written < PAGE_BYTES {
                    TEXT_BYTES
                } else {
                    200
                }
            ),
        ]));
        write!(out, "{}\n{row}", if written == 0 { "" } else { "," })?;
        written += row.len();
    }
    let is_all = entries.next().is_none();
    write!(out, "\n],\"isAll\":{is_all}}}{after}")?;
    Ok(is_all)
}

/// With no `<`, nothing can end the element that holds the data.
fn escaped(json: &serde_json::Value) -> String {
    json.to_string().replace('<', "\\u003c")
}
