"""Copies one file or link into the store."""

from __future__ import annotations

import os
import stat

from .state import State, look, state_of, too_fresh
from .store import Store

_FLAGS = os.O_RDONLY | sum(
    getattr(os, name, 0) for name in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY")
)


def copy(store: Store, path: str, state: State) -> tuple[State, bool]:
    """`state` with its content, unless the file has changed again or cannot be read.

    Also returns whether the file has settled, so that any later write will change its stamp.
    """
    try:
        if stat.S_ISLNK(state.mode):
            data, status = os.readlink(os.fsencode(path)), os.lstat(path)  # noqa: PTH115 - exact
        else:
            with os.fdopen(os.open(path, _FLAGS), "rb") as file:
                data, status = file.read(state.size + 1) or b"", os.fstat(file.fileno())
    except OSError:
        return state, True
    if state_of(status) != state._replace(content=None):
        return state, True
    settled = not too_fresh(status)
    return state._replace(content=store.put(data)), settled


def capture(store: Store, path: str, largest: int) -> State | None:
    """The state of a path now, with its content unless it has over `largest` bytes."""
    status = look(path)
    state = state_of(status) if status else None
    if state is None or state.is_folder or state.size > largest:
        return state
    return copy(store, path, state)[0]
