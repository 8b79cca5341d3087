//! The environment that puts a new process on a timeline.

use std::ffi::{OsStr, OsString};

use tickline_model::page::{Entrant, HOST_VARIABLE, RANK_VARIABLE, Seat, TIMELINE_VARIABLE};

use super::members::{enter, identify};
use super::platform::Directory;
use super::preload::{LOADER_VARIABLE, libraries};
use crate::error::Result;

/// What a launcher needs to start one program on a timeline.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Variables to set, on top of the program's others.
    pub env: Vec<(OsString, OsString)>,
    pub(crate) seat: Seat,
    is_preloaded: bool,
}

impl Launch {
    /// The program's place among its host's, which no other launch on the timeline has.
    pub fn rank(&self) -> u32 {
        self.seat.rank
    }
}

impl Directory {
    /// What to start one program with, for a launcher that has no clock on the timeline. `preload`
    /// is `None` for no preload, or else the `LD_PRELOAD` that the program would have had.
    pub fn launch(&self, host: &str, preload: Option<&OsStr>) -> Result<Launch> {
        let seat = self.new_seat(host)?;
        let mut env = vec![
            (TIMELINE_VARIABLE.into(), self.path().into()),
            (HOST_VARIABLE.into(), host.into()),
            (RANK_VARIABLE.into(), seat.rank.to_string().into()),
        ];
        if let Some(others) = preload {
            env.push((LOADER_VARIABLE.into(), libraries(self, others)?));
        }
        Ok(Launch {
            env,
            seat,
            is_preloaded: preload.is_some(),
        })
    }

    /// Enters the living process `pid`, so that it holds time even before it has joined.
    pub fn enter(&self, pid: u32, launch: &Launch) -> Result<()> {
        self.check_site()?;
        let entrant = Entrant {
            identity: identify(pid),
            seat: launch.seat,
            is_preloaded: launch.is_preloaded,
        };
        enter(self.page(), entrant).map(drop)
    }
}
