"""Notices changes to the protected paths that a back end could not close."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_MOST_ENTRIES = 500  # looked at under one protected folder
# What `git init` and `git clone` never write, and what makes git run a program.
_RUNS_CODE = re.compile(
    rb"hookspath|fsmonitor|command|pager|editor|askpass|program|helper|textconv|driver|external"
    rb"|uploadpack|receivepack|\[\s*(alias|filter|include|hook)",
    re.IGNORECASE,
)
Mark = tuple[tuple[object, ...], ...]


class Sentinel:
    """Each command has its own, so that one command's start never excuses another's change."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._marks = {path: _mark(path) for path in paths}
        absent = (path for path, mark in self._marks.items() if not mark)
        gits = {path: path.rpartition("/.git/")[0] for path in absent if "/.git/" in path}
        # With no repository yet, `git init` may create these.
        self._awaiting_git = {path for path, root in gits.items() if not _mark(f"{root}/.git/HEAD")}

    def check(self, *, background: bool = False) -> list[str]:
        """A line for each change since the last check. What a command created is moved aside.

        While a job runs in the `background` the user is as likely a cause, so nothing is moved.
        """
        lines = []
        for path, before in self._marks.items():
            if (now := _mark(path)) == before:
                continue
            self._marks[path] = now
            if not before and path in self._awaiting_git and _fresh_from_git(Path(path)):
                continue
            aside = f"{path}.blocked-{os.urandom(2).hex()}"
            if not background and not before and _move(path, aside):
                self._marks[path] = ()
                lines.append(f"The command created {path}, which is protected. It is now {aside}.")
            else:
                culprit = "a background job" if background else "the command"
                lines.append(
                    f"{path} is protected, and changed while {culprit} ran. The user "
                    "should check it before running git or reflect here again."
                )
        return lines


def _mark(path: str) -> Mark:
    """Empty for a path that does not exist. A change time cannot be set back."""
    marks: list[tuple[object, ...]] = []
    waiting = [path]
    while waiting and len(marks) < _MOST_ENTRIES:
        name = waiting.pop()
        try:
            status = os.lstat(name)
            marks.append((name, status.st_ino, status.st_size, status.st_ctime_ns))
            if stat.S_ISDIR(status.st_mode):
                waiting += sorted(entry.path for entry in os.scandir(name))
        except OSError:
            continue
    return tuple(marks)


def _fresh_from_git(path: Path) -> bool:
    with suppress(OSError):
        if path.name == "hooks" and not path.is_symlink():
            return all(hook.suffix == ".sample" for hook in path.iterdir())
        if path.name == "config" and path.is_file() and path.stat().st_size < 65536:
            return not _RUNS_CODE.search(re.sub(rb"=.*|\".*?\"", b"", path.read_bytes()))
    return False


def _move(path: str, aside: str) -> bool:
    if Path(path).parent.resolve() != Path(path).parent:
        return False  # through a link, this would move a file that is outside the project
    try:
        Path(path).rename(aside)
    except OSError:
        return False
    return True
