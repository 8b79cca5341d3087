//! Every host's name and faults.
//!
//! Writers must hold the timeline's write lock. Readers take none.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU32};

use super::copies::Copies;
use crate::wall::{Change, Record, RecordCell, SETTABLE_NS, Wall, date_ns};

/// The most hosts on one timeline.
pub const MAX_HOSTS: usize = if cfg!(test) { 1 } else { 1024 };
/// The longest name of a host.
pub const MAX_HOST_BYTES: usize = 127;

/// A host's name, held without allocating.
#[derive(Clone, Copy, Debug)]
pub struct HostName {
    len: u8,
    bytes: [u8; MAX_HOST_BYTES],
}

impl HostName {
    /// The name. It is empty for host 0.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..MAX_HOST_BYTES.min(self.len.into())]
    }
}

#[repr(C, align(64))]
struct Entry {
    record: RecordCell,
    name_len: AtomicU8,
    name: [AtomicU8; MAX_HOST_BYTES],
}

impl Entry {
    fn record(&self) -> Record {
        self.record.load()
    }

    fn name(&self) -> HostName {
        let mut name = HostName {
            len: self.name_len.load(Relaxed),
            bytes: [0; MAX_HOST_BYTES],
        };
        for (byte, cell) in name.bytes.iter_mut().zip(&self.name).take(name.len.into()) {
            *byte = cell.load(Relaxed);
        }
        name
    }

    fn write(&self, name: &[u8], record: &Record) {
        self.record.store(record);
        self.name_len.store(name.len() as u8, Relaxed);
        for (cell, &byte) in self.name.iter().zip(name) {
            cell.store(byte, Relaxed);
        }
    }
}

/// One copy of the table. Entry 0 has no name and holds the common record.
#[repr(C)]
pub struct Table {
    hosts: AtomicU32,
    entries: [Entry; MAX_HOSTS + 1],
}

impl Table {
    #[inline(always)]
    fn used(&self) -> &[Entry] {
        &self.entries[..=MAX_HOSTS.min(self.hosts.load(Relaxed) as usize)]
    }

    #[inline(always)]
    fn own(&self, host: u32) -> Option<&Entry> {
        self.used().get(host as usize).filter(|_| host != 0)
    }

    /// Each name and record in order of index, the common record first.
    pub fn entries(&self) -> impl Iterator<Item = (HostName, Record)> {
        self.used().iter().map(|e| (e.name(), e.record()))
    }
}

/// The walls of a shared timeline.
#[repr(C)]
#[cfg_attr(test, derive(Default))]
pub struct Walls(Copies<Table>);

impl Walls {
    /// Changes whenever a fault is applied or a host is added.
    #[inline]
    pub fn version(&self) -> u64 {
        self.0.version()
    }

    /// Calls `read` until it has seen one whole state. It may see a torn one first.
    #[inline(always)]
    pub fn view<T>(&self, mut read: impl FnMut(&Table) -> T) -> T {
        self.0.view(|_, table| read(table))
    }

    /// The date that `host` reads. Now is read along with the faults, since an earlier now under
    /// later faults gives a date that the wall never showed.
    #[inline(always)]
    pub fn wall_ns(&self, host: u32, mut now_ns: impl FnMut() -> i64) -> i128 {
        self.0.view(
            #[inline(always)]
            |version, table| {
                let now_ns = now_ns();
                if version == 0 {
                    return now_ns.into();
                }
                let own = table.own(host).map(|entry| &entry.record);
                date_ns(&table.entries[0].record, own, now_ns)
            },
        )
    }

    /// A snapshot of what `host` reads.
    pub fn read(&self, host: u32) -> Wall {
        self.view(|table| Wall {
            common: table.entries[0].record(),
            own: table.own(host).map(Entry::record).unwrap_or_default(),
        })
    }

    /// The index of the host called `name`. The empty name is host 0.
    pub fn find(&self, name: &[u8]) -> Option<u32> {
        self.view(|table| {
            let mut names = table.used().iter().map(Entry::name);
            let index = names.position(|known| known.as_bytes() == name)?;
            Some(index as u32)
        })
    }

    /// The name of `host`, which is empty if there is none.
    pub fn name(&self, host: u32) -> HostName {
        self.view(|table| table.own(host).unwrap_or(&table.entries[0]).name())
    }

    /// Replaces the whole table. The first entry is the common record, with an empty name.
    pub fn replace<'a>(&self, entries: impl IntoIterator<Item = (&'a [u8], &'a Record)>) {
        self.0.publish(|_, next| {
            for (host, (entry, (name, record))) in next.entries.iter().zip(entries).enumerate() {
                entry.write(name, record);
                next.hosts.store(host as u32, Relaxed);
            }
        });
    }

    /// The index of the host called `name`, which is added if it is new. `None` if the name is too
    /// long or the table is full.
    pub fn add(&self, name: &[u8]) -> Option<u32> {
        self.find(name).or_else(|| {
            let host = self.view(|table| table.used().len());
            (host <= MAX_HOSTS && name.len() <= MAX_HOST_BYTES).then(|| {
                self.put(host, name, &Record::default());
                host as u32
            })
        })
    }

    /// The fault `set` on `host`, for a program that sets its date. False if it is refused.
    pub fn set_date(&self, host: u32, now_ns: i64, wall_ns: i128) -> bool {
        if !SETTABLE_NS.contains(&wall_ns) || host as usize >= self.view(|t| t.used().len()) {
            return false;
        }
        let wall = self.read(host);
        let mut record = if host == 0 { wall.common } else { wall.own };
        let by_ns = wall_ns - wall.steady_at(now_ns);
        record.change(now_ns, Change::Shift { by_ns, over_ns: 0 }, None);
        let moves_forward = |common, own| Wall { common, own }.moves_forward(now_ns);
        let is_allowed = match host {
            0 => self.view(|table| {
                let mut hosts = table.entries().skip(1);
                hosts.all(|(_, own)| moves_forward(record, own))
            }),
            _ => moves_forward(wall.common, record),
        };
        if is_allowed {
            self.put(host as usize, self.name(host).as_bytes(), &record);
        }
        is_allowed
    }

    fn put(&self, host: usize, name: &[u8], record: &Record) {
        self.0.publish(|current, next| {
            for (entry, (name, record)) in next.entries.iter().zip(current.entries()) {
                entry.write(name.as_bytes(), &record);
            }
            next.entries[host].write(name, record);
            let hosts = host.max(current.used().len() - 1);
            next.hosts.store(hosts as u32, Relaxed);
        });
    }
}
