"""Record and replay. `tickline` imports this when one of its names is first used."""

from .blocks import Record, Replay, effect, record, recorded_events, replay
from .dbapi import wrap_dbapi

__all__ = ["Record", "Replay", "effect", "record", "recorded_events", "replay", "wrap_dbapi"]
