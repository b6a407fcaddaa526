"""Serves a study's report on loopback, and keeps it up to date."""

import hashlib
import secrets
import threading
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs

from hpo.analysis.findings import Importance
from hpo.analysis.importance import study_importance
from hpo.analysis.pages import render_page
from hpo.analysis.report import Report
from hpo.analysis.tables import StudyTables
from hpo.errors import HpoError, InputError

_REST = 4  # times as long as a page took: the cores are the study's


class Dashboard(ThreadingHTTPServer):
    def __init__(self, read: Callable[[], StudyTables], port: int = 0) -> None:
        self.token = secrets.token_urlsafe(24)
        self._read = read
        self._lock = threading.Lock()
        self._version, self._page, self._fresh_until = "", b"", 0.0
        self._importance: tuple[int, Importance] | None = None  # after so many search jobs
        script = b64encode(hashlib.sha256(render_page("report.js").encode()).digest()).decode()
        self.policy = (
            f"default-src 'none'; script-src 'sha256-{script}'; style-src 'unsafe-inline'; "
            "img-src data:; connect-src 'self'; frame-ancestors 'none'"
        )
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(
                f"Port {port} cannot be used ({error.strerror}). Give another --port, or none."
            ) from error

    @property
    def link(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/?token={self.token}"

    def latest(self) -> tuple[str, bytes]:
        """The page and its version."""
        with self._lock:
            if (began := time.monotonic()) >= self._fresh_until:
                self._refresh(self._read())
                self._fresh_until = began + (1 + _REST) * (time.monotonic() - began)
            return self._version, self._page

    def _refresh(self, tables: StudyTables) -> None:
        doing = [(worker["name"], worker["state"], worker["job"]) for worker in tables.workers]
        shown = tables.state, len(tables.jobs), doing, tables.failures, tables.check
        version = hashlib.sha256(repr(shown).encode()).hexdigest()[:16]
        if version == self._version:
            return
        searched = len(tables.search_jobs)
        if self._importance is None or self._importance[0] != searched:
            self._importance = searched, study_importance(tables)
        self._page = Report(tables, self._importance[1]).page(version).encode(errors="replace")
        self._version = version


class _Handler(BaseHTTPRequestHandler):
    server: Dashboard
    timeout = 30

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        asked = {name: values[0] for name, values in parse_qs(query).items()}
        if not secrets.compare_digest(asked.get("token", "").encode(), self.server.token.encode()):
            return self._send(HTTPStatus.FORBIDDEN, b"Open the link that hpo dashboard printed.")
        if path != "/":
            return self._send(HTTPStatus.NOT_FOUND, b"There is only one page.")
        try:
            version, page = self.server.latest()
        except HpoError as error:
            return self._send(HTTPStatus.SERVICE_UNAVAILABLE, str(error).encode(errors="replace"))
        if asked.get("shown") == version:
            return self._send(HTTPStatus.NO_CONTENT, b"")
        return self._send(HTTPStatus.OK, page, "text/html")

    def log_message(self, format: str, *args: Any) -> None:
        """Silent, since a request's line holds the token."""

    def _send(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Security-Policy", self.server.policy)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("Cache-Control", "no-store")
        with suppress(ConnectionError):  # the tab was closed while its page was drawn
            self.end_headers()
            self.wfile.write(body)
