"""A loopback server that knows the demo's files by name and never looks anything up on disk."""

import os
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import PurePosixPath
from socketserver import ThreadingTCPServer

from smsnet.core.errors import InputError
from smsnet.demo.site import CONTENT_SECURITY_POLICY, Site

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8765
_HEADERS = {
    "Content-Security-Policy": f"{CONTENT_SECURITY_POLICY}; frame-ancestors 'none'",
    # Browsers allow WebAssembly threads only under these two.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Not `mimetypes`: on Windows it reads the registry, where scripts are often plain text.
_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}


class DemoServer(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64
    allow_reuse_address = os.name != "nt"  # On Windows it would share a port that is in use.

    def __init__(self, site: Site, port: int) -> None:
        self.site = site
        super().__init__((LOOPBACK, port), _Handler)

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.server_address[1]}/"


def open_server(site: Site, port: int | None = None) -> DemoServer:
    """A server on `port`; without one, on the usual port or, if that is busy, on any free one."""
    try:
        return DemoServer(site, USUAL_PORT if port is None else port)
    except OSError as error:
        if port is None:
            return DemoServer(site, 0)
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Give another --port, or none.") from None


class _Handler(BaseHTTPRequestHandler):
    server: DemoServer

    def do_GET(self) -> None:
        # Another site could point its own name at this address, and so read a private model.
        if self.headers.get("Host", "").partition(":")[0].lower() not in (LOOPBACK, "localhost"):
            return self.send_error(HTTPStatus.FORBIDDEN, f"Open the demo at {self.server.url}")
        name = self.path.partition("?")[0].removeprefix("/") or "index.html"
        if (content := self.server.site.get(name)) is None:
            return self.send_error(HTTPStatus.NOT_FOUND)
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", _TYPES.get(PurePosixPath(name).suffix, "application/octet-stream"))
        self.send_header("Content-Length", str(len(content)))
        for header, value in _HEADERS.items():
            self.send_header(header, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def do_HEAD(self) -> None:
        self.do_GET()

    def handle(self) -> None:
        with suppress(ConnectionError):  # The tab was closed.
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Requests are not worth a line each."""
