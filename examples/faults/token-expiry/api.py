"""Issues tokens that last a minute, and takes uploads from whoever holds one."""

import socketserver
import sys
import time

LIFETIME_S = 60


class Handler(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        for line in self.rfile:
            match line.split():
                case [b"login"]:
                    reply = f"{time.time() + LIFETIME_S:.3f}"
                case [b"upload", expires] if time.time() < float(expires):
                    reply = "ok"
                case _:
                    reply = "expired"
            self.wfile.write(f"{reply}\n".encode())


if __name__ == "__main__":
    socketserver.UnixStreamServer(sys.argv[1], Handler).serve_forever()
