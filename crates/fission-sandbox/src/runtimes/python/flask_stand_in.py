"""The part of Flask that ordinary functions use, for machines without Flask."""

from __future__ import annotations

import json as json  # noqa: PLC0414 - Flask has a module of this name.
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from http import HTTPStatus
from typing import Any, NoReturn
from urllib.parse import parse_qsl


class HTTPException(Exception):
    """Ends a call with an error status."""

    def __init__(self, code: int, description: str | None = None) -> None:
        super().__init__(description or HTTPStatus(code).phrase)
        self.code = code


class Headers(dict[str, str]):
    """Header values by name, in any case."""

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.title())

    def __setitem__(self, name: str, value: object) -> None:
        super().__setitem__(name.title(), str(value))

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).title())

    def get(self, name: str, default: Any = None) -> Any:
        """Return a header, or the default."""
        return super().get(name.title(), default)

    def extend(
        self, headers: Mapping[str, object] | Iterable[tuple[str, object]]
    ) -> None:
        """Set several headers."""
        for name, value in dict(headers).items():
            self[name] = value


class Parameters(dict[str, str]):
    """The first value of each parameter of a query or a form."""

    def __init__(self, text: str) -> None:
        self.pairs = parse_qsl(text, keep_blank_values=True)
        super().__init__(reversed(self.pairs))

    def get(
        self, name: str, default: Any = None, type: Callable[[str], Any] = str
    ) -> Any:
        """Return a parameter converted by `type`, or the default."""
        try:
            return type(self[name])
        except (KeyError, ValueError):
            return default

    def getlist(self, name: str) -> list[str]:
        """Return every value of a parameter."""
        return [value for key, value in self.pairs if key == name]

    def to_dict(self) -> dict[str, str]:
        """Return a plain dictionary."""
        return dict(self)


class Request(threading.local):
    """The request that the current thread is serving."""

    def begin(self, environment: dict[str, Any]) -> None:
        """Take on a new request."""
        self.method: str = environment["REQUEST_METHOD"]
        self.path: str = (
            environment["PATH_INFO"].encode("latin-1").decode(errors="replace")
        )
        self.query_string: bytes = environment["QUERY_STRING"].encode("latin-1")
        self.full_path = f"{self.path}?{environment['QUERY_STRING']}"
        self.data: bytes = environment["wsgi.input"].read()
        self.content_type: str = environment.get("CONTENT_TYPE", "")
        self.is_json = (
            self.content_type.partition(";")[0].strip().endswith(("/json", "+json"))
        )
        self.headers = Headers()
        for key, value in environment.items():
            if key.startswith(("HTTP_", "CONTENT_")):
                self.headers[key.removeprefix("HTTP_").replace("_", "-")] = value
        is_form = self.content_type.startswith("application/x-www-form-urlencoded")
        self.args = Parameters(environment["QUERY_STRING"])
        self.form = Parameters(self.data.decode(errors="replace") if is_form else "")

    def get_data(self, *, as_text: bool = False) -> bytes | str:
        """Return the body."""
        return self.data.decode(errors="replace") if as_text else self.data

    def get_json(self, force: bool = False, silent: bool = False) -> Any:
        """Return the body as JSON."""
        if not (force or self.is_json):
            return None if silent else abort(415)
        try:
            return json.loads(self.data)
        except ValueError:
            return None if silent else abort(400)

    @property
    def json(self) -> Any:
        """The body as JSON."""
        return self.get_json()


class Response:
    """A reply, whole or streamed."""

    def __init__(
        self,
        response: str | bytes | Iterable[str | bytes] = b"",
        status: int | str = 200,
        headers: Mapping[str, object] | Iterable[tuple[str, object]] = (),
        mimetype: str = "text/html; charset=utf-8",
        content_type: str | None = None,
    ) -> None:
        self.body = encode(response) if isinstance(response, (str, bytes)) else response
        self.status_code = int(str(status).split()[0])
        self.headers = Headers({"Content-Type": content_type or mimetype})
        self.headers.extend(headers)


class Flask:
    """A WSGI application with a view for each path, and one for all other paths."""

    def __init__(self, name: str) -> None:
        logging.basicConfig()
        self.logger = logging.getLogger(name)
        self.rules: dict[str, tuple[Callable[[], object], list[str]]] = {}

    def add_url_rule(
        self, rule: str, _: str, view: Callable[[], object], methods: list[str]
    ) -> None:
        """Route a path to a view."""
        self.rules[rule] = (view, methods)

    def dispatch(self) -> Response:
        """Answer the current request."""
        view, methods = self.rules.get(request.path, self.rules["/<path:path>"])
        try:
            return make_response(view() if request.method in methods else abort(405))
        except HTTPException as error:
            return Response(str(error), error.code)
        except Exception:
            self.logger.exception("Exception on %s [%s]", request.path, request.method)
            return Response("Internal Server Error", 500)

    def __call__(
        self, environment: dict[str, Any], start: Callable[..., None]
    ) -> Iterable[bytes]:
        request.begin(environment)
        response = self.dispatch()
        body = response.body
        if isinstance(body, bytes):
            response.headers["Content-Length"] = len(body)
            body = [body]
        start(str(response.status_code), list(response.headers.items()))
        is_empty = request.method == "HEAD" or response.status_code in (204, 304)
        return [] if is_empty else map(encode, body)


def encode(piece: str | bytes) -> bytes:
    """Return text as UTF-8."""
    return piece.encode() if isinstance(piece, str) else piece


def abort(code: int, description: str | None = None) -> NoReturn:
    """End the call with an error status."""
    raise HTTPException(code, description)


def jsonify(*values: object, **members: object) -> Response:
    """Return a JSON reply."""
    value = values[0] if len(values) == 1 else list(values) or members
    text = json.dumps(value, separators=(",", ":"), sort_keys=True)
    return Response(text + "\n", mimetype="application/json")


def make_response(*parts: Any) -> Response:
    """Turn what a view may return into a reply: a body, then perhaps a status and headers."""
    body, *extras = (
        parts[0] if len(parts) == 1 and isinstance(parts[0], tuple) else parts or [""]
    )
    if isinstance(body, Response):
        response = body
    elif isinstance(body, (dict, list)):
        response = jsonify(body)
    elif isinstance(body, (str, bytes, Iterator)):
        response = Response(body)
    else:
        raise TypeError(
            f"the function did not return a valid response, but {type(body).__name__}"
        )
    for extra in extras:
        if isinstance(extra, (int, str)):
            response.status_code = Response(status=extra).status_code
        else:
            response.headers.extend(extra)
    return response


def stream_with_context(pieces: Iterator[str | bytes]) -> Iterator[str | bytes]:
    """Return the pieces: a stream runs on its request's thread anyway."""
    return pieces


request = Request()
current_app = Flask("server")
