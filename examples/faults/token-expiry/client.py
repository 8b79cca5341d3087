"""Uploads a report every few seconds, and logs in again once its token has expired.

The bug: a token that is good when checked may not be when it is used.
The fix: log in again well before the token expires.
"""

import itertools
import socket
import sys
import time

PREPARE_S = 0.2
PAUSE_S = 4.7


def main(address: str, margin_s: float) -> None:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(address)
    replies = connection.makefile()

    def ask(request: str) -> str:
        connection.sendall(f"{request}\n".encode())
        return replies.readline().strip()

    expires = 0.0
    for report in itertools.count(1):
        if time.time() + margin_s >= expires:
            expires = float(ask("login"))
            print(f"logged in until {expires:.3f}")
        left_s = expires - time.time()
        time.sleep(PREPARE_S)
        if ask(f"upload {expires}") != "ok":
            print(f"report {report} lost: its token had {left_s:.1f}s left when checked")
        time.sleep(PAUSE_S)


if __name__ == "__main__":
    main(sys.argv[1], margin_s=10 if "--fixed" in sys.argv else 0)
