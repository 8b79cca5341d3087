"""The ways to give a time."""

from datetime import date, timedelta
from typing import TypeAlias

Duration: TypeAlias = float | timedelta | str
"""Seconds, a timedelta, or text such as "90s" and "1h30m"."""

Date: TypeAlias = date | float | str
"""A datetime or a date, seconds since the epoch, or RFC 3339 text. With no zone, it is local."""
