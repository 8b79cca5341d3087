"""A login service that keeps its sessions in Redis. It knows nothing of tickline."""

import sys
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, HTTPServer

from redis import Redis

SESSION_SECONDS = 5 * 60
REMEMBERED_SECONDS = 30 * 24 * 3600

sessions = Redis(unix_socket_path=sys.argv[1])


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        user, _, option = self.path.partition("?")
        sessions.set(user, 1, ex=REMEMBERED_SECONDS if option == "remember" else SESSION_SECONDS)
        self.do_GET()

    def do_GET(self) -> None:
        state = "in" if sessions.exists(self.path.partition("?")[0]) else "out"
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"logged {state} at {datetime.now(timezone.utc):%F %T}".encode())


server = HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
