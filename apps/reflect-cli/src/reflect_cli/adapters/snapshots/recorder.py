"""Keeps a copy of each followed file, and records what changes while a tool call runs."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ...core.messages import Json
from ...core.workspace import Workspace
from ..files.background import Stop
from ..files.seen import WHOLE_BYTES
from . import git
from .copying import copy
from .state import Change, State, same
from .store import Store, drop_unused_stores
from .tree import Tree

_COPY_SECONDS = 0.5  # then the step goes on, and the rest is copied in the background


class Limits(NamedTuple):
    file_bytes: int = 10_000_000
    total_bytes: int = 2_000_000_000  # half for the project as it is, half for its past


class Recorder:
    """Blocks, and is for one thread at a time."""

    def __init__(
        self, store: Store, workspace: Workspace, home: Path, limits: Limits, stop: Stop
    ) -> None:
        self._store, self._workspace, self._limits, self._stop = store, workspace, limits, stop
        user = Path.home().resolve()
        extra = [folder for folder in workspace.extra_dirs if not user.is_relative_to(folder)]
        self._tree = Tree([workspace.root, *extra], home, stop)
        self._started = False
        self._waiting: dict[str, None] = {}  # an ordered set of files to copy, the last first
        self._unsettled: set[str] = set()  # copied too soon after a write to trust their stamps
        self._room = limits.total_bytes // 2
        self._set_id: int | None = None  # the change set of the latest turn
        self._about: Json = {}  # what that set says of its turn
        self._head: str | None = None
        self.left_out = 0  # files of the first snapshot that are too large, or found no room

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def close(self) -> None:
        self._tree.close()

    def start(self) -> None:
        """Lists the project. What the store has no copy of yet becomes the backlog."""
        if self._started:
            return
        tree, store = self._tree, self._store
        named = set(tree.extras)
        if self._workspace.git_dir:
            tree.extras.update(git.tracked_but_ignored(self._workspace.root))
        found, _ = tree.scan()
        # An edit may be under way, and its change is still to be recorded.
        tree.give_back({path: found[path] for path in named.intersection(found)})
        copies = store.copies()
        for path in found:
            if (state := tree.states.get(path)) and not state.is_folder:
                stamp, content = copies.pop(path, (None, None))
                if stamp == state.stamp and state.size <= self._limits.file_bytes:
                    tree.states[path] = state._replace(content=content)
                    self._room -= state.size
                elif state.size <= self._limits.file_bytes:
                    self._waiting[path] = None
                else:
                    self.left_out += 1
        # Small files first: they are most of the source, and the least of the work.
        self._waiting = dict.fromkeys(sorted(self._waiting, key=lambda p: -tree.states[p].size))
        self._started = True
        with store.batch():
            store.forget_copies(path for path in copies if path not in tree.states)

    def tidy(self) -> None:
        self._store.prune(self._limits.total_bytes)
        drop_unused_stores(self._store.path)

    def copy_backlog(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        with self._store.batch():
            while self._waiting and time.monotonic() < end and not self._stop.is_set():
                self._copy(self._waiting.popitem()[0])

    def catch_up(self) -> None:
        """Between calls, finds what the user changed in ways that a watcher is not told of."""
        if self._started and self._tree.watched:
            self._differences(None, thorough=True)

    def before(self, paths: Sequence[Path] | None) -> None:
        """What differs now is the user's doing. None stands for a call that may touch anything."""
        self._head = git.head(self._workspace)
        self._differences(paths)

    def after(self, paths: Sequence[Path] | None, turn: Json) -> list[Change]:
        """What differs now is the call's doing, and is recorded for its turn."""
        changes = self._differences(paths)
        if changes:
            with self._store.batch():
                self._store.add_changes(self._set_of(turn, by_command=paths is None), changes)
            if self._store.size > self._limits.total_bytes:
                self._store.prune(self._limits.total_bytes)
        return changes

    def _set_of(self, turn: Json, *, by_command: bool) -> int:
        if self._about.get("turn_id") != turn["turn_id"]:
            self._set_id, self._about = None, turn | {"head": self._head, "commands": False}
        self._about["commands"] |= by_command
        # Another session may have pruned the set since this turn's last call.
        if self._set_id is None or not self._store.reopen_set(self._set_id, self._about):
            self._set_id = self._store.add_set("turn", self._about)
        return self._set_id

    def _differences(self, paths: Sequence[Path] | None, *, thorough: bool = False) -> list[Change]:
        tree, named = self._tree, _with_missing_folders(paths or (), self._tree)
        if paths is None:
            self.start()
            earlier, out_of_sight = tree.scan(thorough=thorough)
        else:
            named += self._hard_links(named)
            tree.extras.update(named)
            tree.update(named)
            earlier, out_of_sight = tree.take(), set()
        for path in list(self._unsettled) if paths is None else self._unsettled.intersection(named):
            self._unsettled.remove(path)
            if path not in earlier and (state := tree.states.get(path)):
                earlier[path], tree.states[path] = state, state._replace(content=None)
        self._copy_changed(earlier, named)
        return [
            Change(path, before, tree.states.get(path))
            for path, before in earlier.items()
            if not same(before, tree.states.get(path)) and (before or path not in out_of_sight)
        ]

    def _hard_links(self, paths: Sequence[str]) -> list[str]:
        """The other names of these files, which an edit changes too."""
        inodes = set()
        for path in paths:
            with suppress(OSError):
                status = os.lstat(path)
                if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
                    inodes.add(status.st_ino)
        if not inodes:
            return []
        self.start()
        return self._tree.names_of(inodes)

    def _copy_changed(self, earlier: dict[str, State | None], named: Sequence[str]) -> None:
        states, end = self._tree.states, time.monotonic() + _COPY_SECONDS
        self._room += sum(state.size for state in earlier.values() if state and state.content)
        with self._store.batch():
            for path in named:
                self._copy(path, edited=True)
            # Files that were there before come first: only a copy tells if they really changed.
            for path in sorted(earlier, key=lambda path: earlier[path] is None):
                if time.monotonic() < end:
                    self._copy(path)
                elif path in states:
                    self._waiting[path] = None
            self._store.forget_copies(path for path in earlier if path not in states)

    def _copy(self, path: str, *, edited: bool = False) -> None:
        """A file that Write or Edit touches is copied even past the limits."""
        state = self._tree.states.get(path)
        if state is None or state.restorable:
            return
        fits = state.size <= min(self._limits.file_bytes, self._room)
        if not fits and not (edited and state.size <= 2 * WHOLE_BYTES):
            self.left_out += 1
            return
        state, settled = copy(self._store, path, state)
        if state.content:
            self._tree.states[path] = state
            self._room -= state.size
            self._store.remember_copy(path, state, settled=settled)
            if not settled:
                self._unsettled.add(path)


def _with_missing_folders(paths: Sequence[Path], tree: Tree) -> list[str]:
    """The files that are really written, and the folders that writing them may create."""
    named = []
    for path in paths:
        real = Path(os.path.realpath(path))
        named.append(str(real))
        named += [str(p) for p in real.parents if str(p) in tree.extras or not os.path.lexists(p)]
    return named
