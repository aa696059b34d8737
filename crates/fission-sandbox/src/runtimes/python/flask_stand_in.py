"""The part of Flask that ordinary functions use, for machines without Flask."""

from __future__ import annotations

import contextlib
import dataclasses
import datetime as dt
import decimal
import json as json  # noqa: PLC0414 - Flask has a module of this name.
import logging
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from http import HTTPStatus
from http.cookies import SimpleCookie
from typing import Any, NoReturn
from urllib.parse import parse_qsl, urlencode
from wsgiref.util import request_uri


def lacks(name: str) -> NoReturn:
    """Tell a gap in the stand-in from a fault in the function."""
    raise AttributeError(
        f"the sandbox's stand-in for Flask has no {name}: `pip install flask` to use Flask itself"
    )


def __getattr__(name: str) -> NoReturn:
    lacks(name)


class Partial:
    """A class of which Flask has more."""

    def __getattr__(self, name: str) -> NoReturn:
        lacks(f"{type(self).__name__}.{name}")


class HTTPException(Exception):
    """Ends a call with a reply."""

    def __init__(self, response: Response) -> None:
        super().__init__(response.status_code)
        self.response = response


class BadRequestKeyError(HTTPException, KeyError):
    """A parameter is missing: the caller's fault, unless the function catches it."""


class Headers(Partial, dict[str, str]):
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


class Parameters(Partial, dict[str, str]):
    """The first value of each parameter of a query or a form."""

    def __init__(self, text: str) -> None:
        self.pairs = parse_qsl(text, keep_blank_values=True)
        for name, value in self.pairs:
            self.setdefault(name, value)

    def __missing__(self, name: str) -> NoReturn:
        raise BadRequestKeyError(Response(f"Bad Request: no parameter {name}", 400))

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


class Request(Partial, threading.local):
    """The request that the current thread is serving."""

    def begin(self, environment: dict[str, Any]) -> None:
        """Take on a new request."""
        self.environ = environment
        self.url = request_uri(environment)
        self.base_url = request_uri(environment, include_query=False)
        self.scheme: str = environment["wsgi.url_scheme"]
        self.host: str = environment.get("HTTP_HOST", "")
        self.remote_addr: str = environment["REMOTE_ADDR"]
        self.method: str = environment["REQUEST_METHOD"]
        self.path: str = (
            environment["PATH_INFO"].encode("latin-1").decode(errors="replace")
        )
        self.query_string: bytes = environment["QUERY_STRING"].encode("latin-1")
        self.full_path = f"{self.path}?{environment['QUERY_STRING']}"
        self.data: bytes = environment["wsgi.input"].read()
        self.content_type: str = environment.get("CONTENT_TYPE", "")
        self.content_length = len(self.data)
        self.mimetype = self.content_type.partition(";")[0].strip().lower()
        self.is_json = self.mimetype.endswith(("/json", "+json"))
        self.headers = Headers()
        for key, value in environment.items():
            if key.startswith(("HTTP_", "CONTENT_")):
                self.headers[key.removeprefix("HTTP_").replace("_", "-")] = value
        cookies = SimpleCookie(self.headers.get("Cookie", ""))
        self.cookies = {name: cookie.value for name, cookie in cookies.items()}
        self.args = Parameters(environment["QUERY_STRING"])

    @property
    def form(self) -> Parameters:
        """The fields of a posted form."""
        if self.mimetype == "multipart/form-data":
            lacks("parser for multipart forms")
        is_form = self.mimetype == "application/x-www-form-urlencoded"
        return Parameters(self.data.decode(errors="replace") if is_form else "")

    @property
    def values(self) -> Parameters:
        """The query and the form together."""
        return Parameters(urlencode(self.args.pairs + self.form.pairs))

    def get_data(self, cache: bool = True, as_text: bool = False) -> bytes | str:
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


class Response(Partial):
    """A reply, whole or streamed."""

    def __init__(
        self,
        response: str | bytes | Iterable[str | bytes] | None = None,
        status: int | str | None = None,
        headers: Mapping[str, object] | Iterable[tuple[str, object]] | None = None,
        mimetype: str | None = None,
        content_type: str | None = None,
    ) -> None:
        self.data = response or b""
        self.status_code = 200
        self.headers = Headers()
        self.mimetype = mimetype or "text/html"
        self.headers.extend(headers or ())
        if status:
            self.status = status
        if content_type:
            self.content_type = content_type

    def __setattr__(self, name: str, value: Any) -> None:
        """Keep the status code and the headers in step with their other spellings."""
        if name == "status":
            self.status_code = int(
                value.split()[0] if isinstance(value, str) else value
            )
        elif name == "mimetype" and value.startswith("text/"):
            self.content_type = f"{value}; charset=utf-8"
        elif name in ("mimetype", "content_type"):
            self.headers["Content-Type"] = value
        elif name == "data" and isinstance(value, str):
            value = value.encode()
        super().__setattr__(name, value)


class Flask(Partial):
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

    def app_context(self) -> contextlib.nullcontext[None]:
        """Return a context that does nothing: `current_app` is always there."""
        return contextlib.nullcontext()

    def route(self, *_: object, **__: object) -> Callable[[object], object]:
        """Leave a view as it is: Fission calls the function, never its application."""
        return lambda view: view

    def dispatch(self) -> Response:
        """Answer the current request."""
        view, methods = self.rules.get(request.path, self.rules["/<path:path>"])
        try:
            return make_response(view() if request.method in methods else abort(405))
        except HTTPException as error:
            return error.response
        except Exception:
            self.logger.exception("Exception on %s [%s]", request.path, request.method)
            return Response("Internal Server Error", 500)

    def __call__(
        self, environment: dict[str, Any], start: Callable[..., None]
    ) -> Iterable[bytes]:
        request.begin(environment)
        vars(g).clear()
        response = self.dispatch()
        body: Any = response.data
        if isinstance(body, bytes):
            response.headers["Content-Length"] = len(body)
            body = [body]
        start(f"{response.status_code:d}", list(response.headers.items()))
        is_empty = request.method == "HEAD" or response.status_code in (204, 304)
        return [] if is_empty else map(encode, body)


def encode(piece: str | bytes) -> bytes:
    """Return text as UTF-8."""
    return piece.encode() if isinstance(piece, str) else piece


def abort(code: int | Response, description: object = None) -> NoReturn:
    """End the call with an error status, or with a reply."""
    if isinstance(code, int):
        code = Response(str(description or HTTPStatus(code).phrase), code)
    raise HTTPException(code)


def redirect(location: str, code: int = 302) -> Response:
    """Return a reply that sends the caller elsewhere."""
    return Response(status=code, headers={"Location": location})


def to_json(value: Any) -> object:
    """Convert the values that Flask adds to JSON."""
    if isinstance(value, dt.datetime) and value.tzinfo:
        value = value.astimezone(dt.timezone.utc)
    if isinstance(value, dt.date):
        return value.strftime("%a, %d %b %Y %H:%M:%S GMT")
    if isinstance(value, (decimal.Decimal, uuid.UUID)):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")


def jsonify(*values: object, **members: object) -> Response:
    """Return a JSON reply."""
    value = values[0] if len(values) == 1 else list(values) or members
    text = json.dumps(value, separators=(",", ":"), sort_keys=True, default=to_json)
    return Response(text + "\n", mimetype="application/json")


def make_response(*parts: Any) -> Response:
    """Turn what a view may return into a reply: a body, then perhaps a status and headers."""
    if len(parts) == 1 and isinstance(parts[0], tuple):
        parts = parts[0]
        if len(parts) not in (2, 3):
            raise TypeError("the function did not return a valid response tuple")
    body, *extras = parts or [""]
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
            response.status = extra
        elif extra:
            response.headers.extend(extra)
    return response


def stream_with_context(pieces: object) -> object:
    """Return the pieces: a stream runs on its request's thread anyway."""
    return pieces


request = Request()
g = threading.local()
current_app = Flask("server")
