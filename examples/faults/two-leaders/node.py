"""A node that leads while it holds a lease, kept in a file that all nodes share.

The bug: the lease ends at a date written by one host and judged by another.
The fix: wait until the lease has gone unrenewed for a whole term of elapsed time.
"""

import fcntl
import json
import sys
import time

TERM_S = 10
RENEW_S = 8
POLL_S = 1


def main(name: str, path: str, fixed: bool) -> None:
    leading_until = 0.0
    seen, seen_at = None, time.monotonic()
    while True:
        with open(path, "a+") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.seek(0)
            lease = json.loads(file.read() or "null")
            if lease != seen:
                seen, seen_at = lease, time.monotonic()
            if lease is None or lease["holder"] == name:
                may_lead = True
            elif time.time() < leading_until:
                print(f"two leaders: {lease['holder']} took over while {name} led")
                return
            elif fixed:
                may_lead = time.monotonic() - seen_at > TERM_S
            else:
                may_lead = time.time() > lease["ends"]
            if may_lead:
                if not leading_until:
                    print(f"{name} leads from {time.time():.3f}")
                leading_until = time.time() + TERM_S
                file.truncate(0)
                json.dump({"holder": name, "ends": leading_until}, file)
        time.sleep(RENEW_S if may_lead else POLL_S)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], fixed="--fixed" in sys.argv)
