"""Sends the day's invoices at 01:30, local time.

The bug: when daylight saving ends, 01:30 comes twice.
The fix: remember the day of the last run.
"""

import sys
import time
from collections import Counter
from datetime import date, datetime


def main(fixed: bool) -> None:
    runs: Counter[date] = Counter()
    while True:
        now = datetime.now().astimezone()
        if (now.hour, now.minute) == (1, 30) and not (fixed and runs[now.date()]):
            runs[now.date()] += 1
            again = " again" if runs[now.date()] > 1 else ""
            print(f"invoices sent{again} at {now:%Y-%m-%d %H:%M:%S %Z}")
        time.sleep(60)


if __name__ == "__main__":
    main(fixed="--fixed" in sys.argv)
