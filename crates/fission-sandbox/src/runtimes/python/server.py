"""Serves one function as Fission's Python environment does.

Usage: server.py CODE [ENTRY_POINT]. An environment of version 1 passes no entry point.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import io
import os
import socketserver
import sys
from collections.abc import Callable, Iterable
from http.server import BaseHTTPRequestHandler
from types import ModuleType
from typing import Any
from urllib.parse import unquote

METHODS = ["GET", "POST", "PUT", "HEAD", "OPTIONS", "DELETE"]

Application = Callable[[dict[str, Any], Callable[..., None]], Iterable[bytes]]


def import_flask() -> ModuleType:
    """Return Flask if it is installed, else a stand-in that functions import under its name."""
    if "FISSION_SANDBOX_WITHOUT_FLASK" in os.environ or not importlib.util.find_spec(
        "flask"
    ):
        sys.modules["flask"] = importlib.import_module("flask_stand_in")
    return importlib.import_module("flask")


def load_file(path: str) -> ModuleType:
    """Run a file that has lost its name and extension."""
    loader = importlib.machinery.SourceFileLoader("mod", path)
    module = ModuleType(loader.name)
    module.__file__ = path
    sys.modules[loader.name] = module
    loader.exec_module(module)
    return module


def load_function(path: str, entry_point: str | None) -> Callable[[], object]:
    """Find the function that the entry point names."""
    module_name, _, attribute = (entry_point or "main.main").rpartition(".")
    if entry_point is not None and os.path.isdir(path):
        sys.path.append(path)
        module = importlib.import_module(module_name or "main")
    else:
        module = load_file(path)
    function: Callable[[], object] = getattr(module, attribute)
    return function


def make_application(flask: ModuleType, function: Callable[[], object]) -> Application:
    """Route every path but the health check to the function."""

    def call(**_: str) -> object:
        return function()

    application = flask.Flask("server")
    application.add_url_rule("/healthz", "health", lambda: "", methods=["GET"])
    application.add_url_rule("/", "root", call, methods=METHODS)
    application.add_url_rule("/<path:path>", "below", call, methods=METHODS)
    application.logger.setLevel("DEBUG")
    result: Application = application
    return result


class Server(socketserver.ThreadingTCPServer):
    """One thread for each connection."""

    daemon_threads = True
    request_queue_size = 1024
    application: Application


class Connection(BaseHTTPRequestHandler):
    """A WSGI gateway that keeps connections open and streams replies."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1
    server: Server
    is_chunked = False

    def environment(self) -> dict[str, Any]:
        """Describe the request as WSGI does."""
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        environment: dict[str, Any] = {
            "REQUEST_METHOD": self.command,
            "PATH_INFO": unquote(path, "latin-1"),
            "QUERY_STRING": query,
            "SERVER_NAME": "127.0.0.1",
            "SERVER_PORT": "8888",
            "SERVER_PROTOCOL": self.protocol_version,
            "REMOTE_ADDR": "127.0.0.1",
            "wsgi.url_scheme": "http",
            "wsgi.input": io.BytesIO(body),
            "wsgi.errors": sys.stderr,
            "CONTENT_LENGTH": str(len(body)),
        }
        for name in self.headers:
            key = name.upper().replace("-", "_")
            prefix = "" if key in ("CONTENT_TYPE", "CONTENT_LENGTH") else "HTTP_"
            environment[prefix + key] = ",".join(self.headers.get_all(name, []))
        return environment

    def start_response(
        self, status: str, headers: list[tuple[str, str]], *_: object
    ) -> None:
        """Send the head of the reply."""
        code = int(status.split()[0])
        self.send_response_only(code)
        for name, value in headers:
            self.send_header(name, value)
        has_length = any(name.lower() == "content-length" for name, _ in headers)
        self.is_chunked = (
            not has_length and self.command != "HEAD" and code not in (204, 304)
        )
        if self.is_chunked:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def answer(self) -> None:
        """Run the application for one request."""
        for piece in self.server.application(self.environment(), self.start_response):
            if piece:
                self.wfile.write(
                    b"%x\r\n%s\r\n" % (len(piece), piece) if self.is_chunked else piece
                )
                self.wfile.flush()
        if self.is_chunked:
            self.wfile.write(b"0\r\n\r\n")

    def __getattr__(self, name: str) -> Callable[[], None]:
        """Take every method, so that the application is the one to refuse it."""
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)


def main() -> None:
    """Load the function, announce the port and serve."""
    flask = import_flask()
    function = load_function(sys.argv[1], sys.argv[2] if len(sys.argv) > 2 else None)
    server = Server(("127.0.0.1", 0), Connection)
    server.application = make_application(flask, function)
    print(f"fission-sandbox-port={server.server_address[1]}", file=sys.__stdout__)
    server.serve_forever()


if __name__ == "__main__":
    main()
