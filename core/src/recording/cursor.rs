//! A replay's place in its recording: what comes next, what is open, and what has gone wrong.

use std::collections::HashMap;
use std::time::Duration;

use super::NoticeHandler;
use super::event::{Due, Entry, Event};
use super::format::{Entries, Recording};
use super::matching::difference;
use super::redact::Redactor;
use super::replayer::{Divergence, Replayed};
use super::value::{Plain, Value};
use crate::driver::DEFAULT_STALL_LIMIT;
use crate::error::{Error, Result};
use crate::os;

/// How many redacted events a replay lists.
const MOST_LISTED: usize = 1000;
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

pub struct Cursor {
    pub entries: Entries,
    /// The next entry that is not a note, once it has been read.
    pub head: Option<Entry>,
    pub time_ns: i64,
    redactor: Redactor,
    /// Pending timers and open calls: the name of each, and whether it outlives its firing.
    pub open: HashMap<u64, (String, bool)>,
    pub progress: Replayed,
    pub failure: Option<Error>,
    pub divergence: Option<Divergence>,
    waiting_since_ns: Option<i64>,
    pub stall_limit: Duration,
    pub on_notice: Option<NoticeHandler>,
}

impl Cursor {
    pub fn new(recording: &Recording) -> Self {
        Self {
            entries: recording.entries(),
            head: None,
            time_ns: recording.start().time_ns,
            redactor: Redactor::new(&recording.start().redaction),
            open: HashMap::new(),
            progress: Replayed::default(),
            failure: None,
            divergence: None,
            waiting_since_ns: None,
            stall_limit: DEFAULT_STALL_LIMIT,
            on_notice: None,
        }
    }

    pub fn summary(&self) -> Replayed {
        Replayed {
            is_recovered: self.entries.is_recovered(),
            ..self.progress.clone()
        }
    }

    pub fn peek(&mut self) -> Result<Option<&Entry>> {
        while self.head.is_none() {
            match self.entries.next().transpose()? {
                Some(Entry {
                    event: Event::Note { .. },
                    ..
                }) => {}
                None => return self.entries.check_complete().map(|()| None),
                entry => self.head = entry,
            }
        }
        Ok(self.head.as_ref())
    }

    pub fn take_if(&mut self, is_wanted: impl FnOnce(&Event) -> bool) -> Result<Option<Event>> {
        self.peek()?;
        let Some(Entry {
            sequence,
            time_ns,
            is_redacted,
            event,
            ..
        }) = self.head.take_if(|head| is_wanted(&head.event))
        else {
            return Ok(None);
        };
        (self.time_ns, self.waiting_since_ns) = (time_ns, None);
        self.progress.events += 1;
        if is_redacted && event.comes_from_outside() && self.progress.redacted.len() < MOST_LISTED {
            self.progress.redacted.push(sequence);
        }
        match &event {
            Event::Arm { name, due } => drop(
                self.open
                    .insert(sequence, (name.clone(), matches!(due, Due::Every(_)))),
            ),
            Event::Call { name, .. } => drop(self.open.insert(sequence, (name.clone(), false))),
            Event::Fire { timer, .. }
                if self.open.get(timer).is_some_and(|(_, repeats)| *repeats) => {}
            Event::Checkpoint { .. } => self.progress.checkpoints += 1,
            event => drop(event.subject().map(|id| self.open.remove(&id))),
        }
        Ok(Some(event))
    }

    pub fn take_value(
        &mut self,
        type_name: &str,
        source: &str,
        length: Option<usize>,
    ) -> Result<Value> {
        let length_of = |event: &Event| Some(event.value()?.as_bytes()?.len());
        let is_it = |event: &Event| {
            event.type_name() == type_name
                && event.name() == Some(source)
                && (length.is_none() || length == length_of(event))
        };
        if let Some(Event::Read { value, .. } | Event::Draw { value, .. }) = self.take_if(is_it)? {
            return Ok(value);
        }
        let size = length
            .map(|length| format!(" of {length} bytes"))
            .unwrap_or_default();
        Err(self.diverge(format!("{type_name} {}{size}", Plain(source)), None))
    }

    /// Takes the next entry if it is `actual`, and gives its sequence number.
    pub fn act(&mut self, mut actual: Event) -> Result<u64> {
        self.redactor.redact(&mut actual);
        let found = self
            .peek()?
            .map(|head| (head.sequence, difference(&head.event, &actual)));
        match found {
            Some((sequence, None)) => self.take_if(|_| true).map(|_| sequence),
            Some((_, Some(detail))) => Err(self.diverge(
                self.describe(&actual),
                Some(detail).filter(|detail| !detail.is_empty()),
            )),
            None => Err(self.diverge(self.describe(&actual), None)),
        }
    }

    /// How long to leave the program alone: a quarter of the wait so far, and nothing at first.
    pub fn pause(&mut self) -> Result<Duration> {
        let now_ns = os::real_ns();
        let waited =
            Duration::from_nanos(now_ns.abs_diff(*self.waiting_since_ns.get_or_insert(now_ns)));
        if waited >= self.stall_limit {
            let actual = format!(
                "nothing: the program has not acted for {:?}",
                self.stall_limit
            );
            return Err(self.diverge(actual, None));
        }
        Ok((waited / 4)
            .saturating_sub(Duration::from_millis(1))
            .min(LONGEST_PAUSE))
    }

    pub fn label(&self, id: u64) -> String {
        let name = self.open.get(&id).map_or("", |(name, _)| name);
        format!("#{id} ({})", Plain(name))
    }

    fn describe(&self, event: &Event) -> String {
        match event.subject() {
            Some(id) => format!("{} {}", event.type_name(), self.label(id)),
            None => event.to_string(),
        }
    }

    /// The head must have been read.
    pub fn diverge(&mut self, actual: String, detail: Option<String>) -> Error {
        let end = self.entries.last_sequence() + 1;
        let (sequence, expected) = match &self.head {
            Some(head) => (head.sequence, self.describe(&head.event)),
            None if self.entries.is_recovered() => (end, "the end of what was recovered".into()),
            None => (end, "the end of the recording".into()),
        };
        let mut message = self
            .divergence
            .insert(Divergence {
                sequence,
                expected,
                actual,
                detail,
            })
            .to_string();
        if let Some(sequence) = self.progress.redacted.first() {
            message +=
                &format!("\nnote: the program was handed a redacted value at sequence {sequence}");
        }
        self.failure.insert(Error::Diverged(message)).clone()
    }
}
