"""A clock that other processes have joined."""

from __future__ import annotations

import os
import subprocess
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from . import _native
from ._errors import TimelineLostError, UnsupportedError

if TYPE_CHECKING:
    from ._clocks import Clock

_Word: TypeAlias = "str | bytes | os.PathLike[str] | os.PathLike[bytes]"

_native.set_preload_path(Path(__file__).with_name("libtickline_preload.so"))


@dataclass(frozen=True)
class Participant:
    """A process on a shared timeline."""

    pid: int
    program: str
    host: str
    rank: int
    """Breaks ties within its host."""
    has_joined: bool
    """False until it attaches or loads the preload."""
    next_deadline_ns: int | None


@dataclass(frozen=True)
class Status:
    """A snapshot of a clock."""

    now_ns: int
    next_deadline_ns: int | None
    """The earliest deadline in any process."""
    held_by: str | None
    """What would keep an advance from moving time at this moment."""
    ran_at_real_speed: bool
    """Once time has had to, a run may not repeat exactly."""
    advancer_pid: int | None
    participants: list[Participant]
    """The other processes, in the order that their ties fire."""

    @staticmethod
    def _of(core: _native.Scheduler) -> Status:
        fields = core.status()
        fields["participants"] = [Participant(*row) for row in fields["participants"]]
        return Status(**fields)


class Timeline:
    """Starts programs on a shared clock, and ends them when it is closed. See `Clock.share`."""

    def __init__(
        self, clock: Clock, name: str | None, trace: str | os.PathLike[str] | None
    ) -> None:
        self.clock = clock
        self._core = _native.Timeline(clock._core, name)
        self._children: list[subprocess.Popen[Any]] = []
        # Also at exit, so that a forgotten timeline leaves no process and no file.
        self._finish = weakref.finalize(self, _finish, self._core, self._children)
        if trace is not None:
            try:
                self._core.trace_to(trace)
            except BaseException:
                self._finish()
                raise

    @property
    def name(self) -> str:
        """What `TICKLINE_TIMELINE` and the `tickline` command call it."""
        return self._core.name()

    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
        return not self._finish.alive

    def env(self, host: str | None = None, *, preload: bool = True) -> dict[str, str]:
        """The variables that put a program on the timeline, for some other launcher."""
        return dict(self._core.prepare(host or "", preload, os.environ.get("LD_PRELOAD", "")).env())

    def spawn(
        self,
        args: _Word | Sequence[_Word],
        *,
        host: str | None = None,
        preload: bool = True,
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> subprocess.Popen[Any]:
        """Starts a program on the timeline, with the options of `subprocess.Popen`.

        It holds time while it starts. Without `preload`, only a program that attaches joins.
        """
        variables = dict(os.environ if env is None else env)
        launch = self._core.prepare(host or "", preload, variables.get("LD_PRELOAD", ""))
        variables.update(launch.env())
        words = [args] if isinstance(args, (str, bytes, os.PathLike)) else list(args)
        if not words:
            raise ValueError(f"cannot spawn {args!r}: it names no program")
        program = os.fsdecode(words[0])
        if preload:
            executable = options.get("executable") or ("sh" if options.get("shell") else program)
            search_path = os.pathsep.join(os.get_exec_path(variables))
            directory = os.fsdecode(options.get("cwd") or "")
            self._core.check_program(os.fsdecode(executable), search_path, directory)
        with self.clock._core.count_as_running(f"the start of {program!r}"):
            child = subprocess.Popen(args, env=variables, **options)
            self._children[:] = [other for other in self._children if other.returncode is None]
            self._children.append(child)
            self._core.spawned(launch, child.pid, program)
        return child

    def status(self) -> Status:
        """Who is on the timeline, what is next, and what holds time."""
        return self.clock.status()

    def close(self) -> None:
        """Asks spawned programs to end, skips so that they can, and kills what is left."""
        try:
            if not self.closed and (closing := self._core.begin_close(False)):
                closing.finish(None)
        except (TimelineLostError, UnsupportedError):
            # Whatever keeps them from ending by themselves, they are killed next.
            pass
        finally:
            self._finish()

    async def close_async(self) -> None:
        """`close`, while the calling task's loop goes on serving the programs."""
        from . import _tasks

        try:
            if not self.closed:
                await _tasks.advance(self.clock._core, lambda: self._core.begin_close(True))
        except (TimelineLostError, UnsupportedError):
            # Whatever keeps them from ending by themselves, they are killed next.
            pass
        finally:
            self._finish()

    def __enter__(self) -> Timeline:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.close()

    async def __aenter__(self) -> Timeline:
        return self

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        await self.close_async()


def _finish(core: _native.Timeline, children: list[subprocess.Popen[Any]]) -> None:
    core.finish_close()
    for child in children:
        # They have been killed, unless this is a forked child, where this finds none to wait for.
        with _native.real_time():
            child.wait()
