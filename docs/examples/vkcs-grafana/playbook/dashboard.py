"""Answers two of Grafana's URLs, so that the example needs no download."""

import base64
import json
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

SETTINGS: dict[str, str] = json.loads(Path(sys.argv[1]).read_text())
ADMIN: str = "Basic " + base64.b64encode(f"admin:{SETTINGS['password']}".encode()).decode()


class Dashboard(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/api/health":
            self.answer(200, {"database": "ok"})
        elif self.headers["Authorization"] == ADMIN:
            self.answer(200, {"login": "admin"})
        else:
            self.answer(401, {"message": "Unauthorized"})

    def answer(self, status: int, body: dict[str, str]) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


ThreadingTCPServer.allow_reuse_address = True
ThreadingTCPServer((SETTINGS["address"], 3000), Dashboard).serve_forever()
