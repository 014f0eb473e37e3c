"""A page on this computer that shows the newest picture."""

import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import cv2
import numpy as np

_PAGE = b"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>smsnet live</title><link rel="icon" href="data:,">
<body style="margin:0;background:#18181f;color:#eee">
<img src="frames" alt="The live view has ended." style="display:block;width:100vw;height:100vh;object-fit:contain">
"""


class LiveView:
    """Serves only on loopback, and under a secret path, so that no other user or website can watch the camera."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._newest: np.ndarray | None = None
        self._closed = False
        self._path = f"/{secrets.token_urlsafe(12)}/"
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), lambda *request: _Handler(self, *request))
        self.url = f"http://127.0.0.1:{self._server.server_port}{self._path}"
        threading.Thread(target=self._server.serve_forever, args=[0.1], name="smsnet-view", daemon=True).start()

    def show(self, rgb: np.ndarray) -> None:
        """Costs nothing while nobody watches. The array must not be changed afterwards."""
        with self._changed:
            self._newest = rgb
            self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._server.shutdown()
        self._server.server_close()

    def _newer_than(self, seen: np.ndarray | None) -> np.ndarray | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._newest is not seen)
            return None if self._closed else self._newest


class _Handler(BaseHTTPRequestHandler):
    def __init__(self, view: LiveView, *request: Any) -> None:
        self._view = view
        with suppress(ConnectionError):
            super().__init__(*request)

    def do_GET(self) -> None:
        if self.path == self._view._path:
            self._start("text/html; charset=utf-8")
            self.wfile.write(_PAGE)
        elif self.path == self._view._path + "frames":
            self._start("multipart/x-mixed-replace; boundary=frame")
            self.wfile.write(b"--frame\r\n")
            rgb = None
            while (rgb := self._view._newer_than(rgb)) is not None:
                _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 80])
                self.wfile.write(b"Content-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % jpeg.size)
                self.wfile.write(jpeg.tobytes() + b"\r\n--frame\r\n")
        else:
            self.send_error(404)

    def log_message(self, *_: Any) -> None:
        pass

    def _start(self, content_type: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
