"""Serves one function as Fission's Python environment does.

Usage: server.py CODE [ENTRY_POINT]. An environment of version 1 passes no entry point.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.machinery
import importlib.util
import io
import logging
import os
import queue
import socketserver
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from http.server import BaseHTTPRequestHandler
from types import ModuleType
from typing import Any, NoReturn
from urllib.parse import unquote

import pod_files

IMAGE_VERSION = (3, 13)
METHODS = ["GET", "POST", "PUT", "HEAD", "OPTIONS", "DELETE"]

Application = Callable[[dict[str, Any], Callable[..., None]], Iterable[bytes]]


def import_flask() -> ModuleType:
    """Return Flask if it is installed, else a stand-in that functions import under its name."""
    if "FISSION_SANDBOX_WITHOUT_FLASK" in os.environ or not importlib.util.find_spec(
        "flask"
    ):
        sys.modules["flask"] = importlib.import_module("flask_stand_in")
    return importlib.import_module("flask")


@contextlib.contextmanager
def noting_differences() -> Iterator[None]:
    """Say so in an error that may come from this machine, and not from the function."""
    try:
        yield
    except (ImportError, SyntaxError) as error:
        if isinstance(error, ImportError) or sys.version_info < IMAGE_VERSION:
            error.msg = (
                f"{error.msg} (the sandbox runs your Python {sys.version.split()[0]} with"
                " your packages; Fission's image has 3.13, Flask, requests and more)"
            )
        raise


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


def make_application(path: str, entry_point: str | None) -> Application:
    """Load the function, and route every path but the health check to it."""
    application = import_flask().Flask("server")
    logging.getLogger().setLevel("DEBUG")
    # The image loads during a request, so `current_app` works at import.
    with application.app_context(), noting_differences():
        function = load_function(path, entry_point)

    def call(**_: str) -> object:
        with noting_differences():
            return function()

    application.add_url_rule("/healthz", "health", lambda: "", methods=["GET"])
    application.add_url_rule("/", "root", call, methods=METHODS)
    application.add_url_rule("/<path:path>", "below", call, methods=METHODS)
    result: Application = application
    return result


class MainThread:
    """Runs calls where the code was loaded, as in the image: sqlite3, signal and asyncio care."""

    def __init__(self) -> None:
        self.busy = threading.Lock()
        self.calls: queue.Queue[tuple[Callable[[], bytes], Future[bytes]]]
        self.calls = queue.Queue()

    def run(self, call: Callable[[], bytes]) -> bytes:
        """Make a call. One that overlaps another, which would get its own pod, stays on its thread."""
        if not self.busy.acquire(blocking=False):
            return call()
        try:
            outcome: Future[bytes] = Future()
            self.calls.put((call, outcome))
            return outcome.result()
        finally:
            self.busy.release()

    def work(self) -> NoReturn:
        """Take calls for good."""
        while True:
            call, outcome = self.calls.get()
            try:
                outcome.set_result(call())
            except Exception as error:  # noqa: BLE001 - The caller's thread raises it.
                outcome.set_exception(error)


class Server(socketserver.ThreadingTCPServer):
    """One thread for each connection."""

    daemon_threads = True
    request_queue_size = 1024
    application: Application
    main_thread: MainThread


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

    def run_application(self) -> bytes:
        """Send a reply up to its end, and return that end."""
        end = bytearray()
        for piece in self.server.application(self.environment(), self.start_response):
            if not self.is_chunked:
                end += piece
            elif piece:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
                self.wfile.flush()
        return b"0\r\n\r\n" if self.is_chunked else bytes(end)

    def answer(self) -> None:
        """Answer one request. The main thread is free again before the caller can send the next."""
        self.wfile.write(self.server.main_thread.run(self.run_application))

    def __getattr__(self, name: str) -> Callable[[], None]:
        """Take every method, so that the application is the one to refuse it."""
        if name.startswith("do_"):
            return self.answer
        raise AttributeError(name)


def main() -> None:
    """Load the function, announce the port and serve."""
    home = os.environ.pop("FISSION_SANDBOX_HOME")
    os.environ.update(HOME=home, USERPROFILE=home)
    if root := os.environ.pop("FISSION_SANDBOX_ROOT", None):
        pod_files.mount(root)
    application = make_application(sys.argv[1], sys.argv[2] if sys.argv[2:] else None)
    server = Server(("127.0.0.1", 0), Connection)
    server.application, server.main_thread = application, MainThread()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    # One write, so that the output of the function's threads cannot split it.
    os.write(1, b"fission-sandbox-port=%d\n" % server.server_address[1])
    server.main_thread.work()


if __name__ == "__main__":
    main()
