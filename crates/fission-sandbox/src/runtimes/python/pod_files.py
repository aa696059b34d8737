"""Makes /secrets and /configs lead to the pod's own folder, since a process cannot mount them."""

from __future__ import annotations

import builtins
import functools
import io
import os
from collections.abc import Callable
from typing import Any


def mount(root: str) -> None:
    """Redirect the functions that open, list and inspect files."""

    def redirected(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            path = arguments[0] if arguments else None
            if isinstance(path, (str, os.PathLike)):
                text = os.fsdecode(path)
                if f"{text}/".startswith(("/secrets/", "/configs/")):
                    arguments = (root + text, *arguments[1:])
            return function(*arguments, **options)

        # Like a built-in function, and unlike `call`, a partial binds no `self` in a class.
        return functools.partial(call)

    for module, names in (
        (builtins, ["open"]),
        (io, ["open"]),
        (os, ["access", "listdir", "lstat", "open", "scandir", "stat"]),
    ):
        for name in names:
            setattr(module, name, redirected(getattr(module, name)))
