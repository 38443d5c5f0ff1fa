"""Follows the state of every file under some folders.

A scan costs one `stat` a file. In a large tree, a `Watcher` narrows it to what may have changed.
"""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.errors import ReflectError
from ..files.background import Stop
from ..files.ignore import Rules, outer_rules
from ..textfile import peek
from .state import State, look, stamp_of, state_of, too_fresh

if TYPE_CHECKING:
    from .watcher import Watcher

MOST_FILES = 400_000
WATCH_FROM = 500  # files; fewer take about 2 ms to look at
_BY_DESCRIPTOR = os.stat in os.supports_dir_fd  # spares the kernel from walking each whole path


class _Folder:
    """A folder's listing, which is good for as long as its stamp and its ignore rules are."""

    def __init__(self) -> None:
        self.stamp: int | None = None
        self.above: Rules | None = None  # the rules of its parent, which `rules` extend
        self.rules = Rules()
        self.excludes: str | None = None  # only the top of a tree or of a repository has them
        self.gitignore: str | None = None
        self.files: dict[str, int | None] = {}  # name to a hash of its last `stat`
        self.folders: dict[str, _Folder] = {}
        self.ignored: dict[str, int] = {}  # name to inode


class Tree:
    def __init__(self, roots: Sequence[Path], skipped: Path, stop: Stop) -> None:
        self.states: dict[str, State] = {}
        self.extras: set[str] = set()  # followed although ignored, or outside the roots
        self._roots = {
            str(root): _Folder()
            for root in roots
            if not any(root != other and root.is_relative_to(other) for other in roots)
        }
        self._skipped, self._stop = str(skipped), stop
        self._no_rules = Rules()
        self._scanned_at = 0
        self._earlier: dict[str, State | None] = {}  # of the paths that changed since `take`
        self._watcher: Watcher | None = None
        self._tried_watching = False
        # What the scan that is under way has found:
        self._unhidden: set[str] = set()  # paths that were ignored, and no longer are
        self._hidden_inodes: set[int] = set()  # of ignored entries that have left their place
        self._linked_inodes: set[int] = set()  # of changed files that have several names

    @property
    def watched(self) -> bool:
        return self._watcher is not None

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
            self._watcher = None

    def scan(self, *, thorough: bool = False) -> tuple[dict[str, State | None], set[str]]:
        """The earlier state of each path that differs, and which of them were only out of sight.

        A `thorough` scan looks at every file, whatever the watcher says.
        """
        started = time.time_ns()
        if self._watcher and thorough:
            self._watcher.suspect_all()
        self._visit_roots()
        if self._watcher and self._linked_inodes:
            # A write is reported only under the name that it went through.
            for path in self.names_of(self._linked_inodes):
                folder, name = os.path.split(path)
                self._watcher.suspect(folder, [name])
            self._visit_roots()
        self._linked_inodes.clear()
        self.update(self.extras)
        unhidden, earlier = self._came_into_sight(), self.take()
        self._scanned_at, self._unhidden, self._hidden_inodes = started, set(), set()
        return earlier, {path for path in earlier if _is_under(path, unhidden)}

    def names_of(self, inodes: Container[int]) -> list[str]:
        return [path for path, state in self.states.items() if state.inode in inodes]

    def update(self, paths: Iterable[str]) -> None:
        for path in paths:
            with suppress(OSError):
                status = look(path)
                self._set(path, state_of(status) if status else None)

    def take(self) -> dict[str, State | None]:
        """The earlier state of each path that has changed since the last time."""
        earlier, self._earlier = self._earlier, {}
        return earlier

    def give_back(self, earlier: dict[str, State | None]) -> None:
        self._earlier |= earlier

    def _came_into_sight(self) -> set[str]:
        """An ignored file that a rule no longer hides, or that was renamed, is not a new file."""
        found = set(self._unhidden)
        for path in self._earlier if self._hidden_inodes else ():
            with suppress(OSError):
                status = os.lstat(path)
                if status.st_ino in self._hidden_inodes and status.st_mtime_ns < self._scanned_at:
                    found.add(path)
        return found

    def _set(self, path: str, state: State | None) -> None:
        old = self.states.get(path)
        if state == (old and old._replace(content=None)):
            return
        self._earlier.setdefault(path, old)
        if state:
            self.states[path] = state
        else:
            del self.states[path]

    def _visit_roots(self) -> None:
        suspects = self._watcher.folders_to_visit() if self._watcher else set()
        for root, folder in self._roots.items():
            if os.path.lexists(root):
                self._visit(root, folder, suspects)
            else:
                self._drop(root, folder)
                self._roots[root] = _Folder()

    def _visit(self, root: str, top: _Folder, suspects: set[str]) -> None:
        waiting = [(root, "", top, self._no_rules)]
        while waiting:
            self._stop.check()
            self._mind_size(root)
            path, prefix, folder, above = waiting.pop()
            try:
                names = self._check_folder(path, prefix, folder, above)
            except OSError:  # what cannot be seen counts as unchanged, not as deleted
                if self._watcher:
                    self._watcher.suspect(path, None)
                continue
            for name, inner in folder.folders.items():
                inside = path + os.sep + name
                named = names is None or name in names or inside in suspects
                if named or inner.above is not folder.rules:
                    waiting.append((inside, f"{prefix}{name}/", inner, folder.rules))

    def _mind_size(self, root: str) -> None:
        if len(self.states) > MOST_FILES:
            raise ReflectError(f"{root} has over {MOST_FILES:,} files")
        if len(self.states) >= WATCH_FROM and not self._tried_watching:
            from .watcher import open_watcher

            self._watcher, self._tried_watching = open_watcher(), True

    def _check_folder(
        self, path: str, prefix: str, folder: _Folder, above: Rules
    ) -> set[str] | None:
        """Returns the names in it that may have changed, or None if any may have."""
        status, watcher = os.lstat(path), self._watcher
        if not stat.S_ISDIR(status.st_mode):
            raise NotADirectoryError  # replaced this instant; its parent's next listing shows it
        names = watcher.take(path, status.st_dev) if watcher else None
        self._set(path, state_of(status))
        self._refresh(path, prefix, folder, above, status)
        files: Iterable[str] = folder.files
        if names is not None:
            # Where a folder ignores letter case, an event has the name as the writer spelled it.
            folded = {name.casefold() for name in names}
            files = [n for n, seen in folder.files.items() if not seen or n.casefold() in folded]
        linked = self._check_files(path, folder, files)
        # Excludes and a file's other names may lie where nothing is watched.
        if watcher and (linked or folder.excludes is not None):
            watcher.suspect(path, linked)
        return names

    def _refresh(
        self, path: str, prefix: str, folder: _Folder, above: Rules, status: os.stat_result
    ) -> None:
        """Brings a folder's ignore rules and its listing up to date."""
        stamp = stamp_of(status)
        entries = _list(path) if stamp != folder.stamp else None
        if entries is None:
            is_top, has_gitignore = folder.excludes is not None, folder.gitignore is not None
        else:
            is_top, has_gitignore = not prefix or ".git" in entries, ".gitignore" in entries
        excludes = outer_rules(Path(path)) if is_top else None
        gitignore = peek(path + os.sep + ".gitignore") if has_gitignore else None
        if (excludes, gitignore) != (
            folder.excludes,
            folder.gitignore,
        ) or above is not folder.above:
            entries = _list(path) if entries is None else entries
            rules = above if excludes is None else Rules().extended(prefix, excludes)
            folder.rules = rules.extended(prefix, gitignore or "")
            folder.excludes, folder.gitignore, folder.above = excludes, gitignore, above
        if entries is not None:
            self._relist(path, prefix, folder, entries)
            folder.stamp = None if too_fresh(status) else stamp

    def _relist(
        self, path: str, prefix: str, folder: _Folder, entries: dict[str, os.DirEntry[str]]
    ) -> None:
        files, folders, ignored = {}, {}, {}
        for name, entry in entries.items():
            is_folder = entry.is_dir(follow_symlinks=False)
            # As in git, what is followed stays followed when a new rule matches it.
            followed = name in folder.files or name in folder.folders
            if entry.path == self._skipped or (
                not followed and folder.rules.ignores(prefix, name, is_folder)
            ):
                ignored[name] = entry.inode()
                continue
            if name in folder.ignored:
                self._unhidden.add(entry.path)
            if is_folder:
                folders[name] = folder.folders.get(name) or _Folder()
            else:
                files[name] = folder.files.get(name)
        self._hidden_inodes.update(set(folder.ignored.values()) - set(ignored.values()))
        for name in folder.files.keys() - files.keys():
            self._set(path + os.sep + name, None)
        for name in folder.folders.keys() - folders.keys():
            self._drop(path + os.sep + name, folder.folders[name])
        folder.files, folder.folders, folder.ignored = files, folders, ignored

    def _drop(self, path: str, folder: _Folder) -> None:
        waiting = [(path, folder)]
        while waiting:
            path, folder = waiting.pop()
            self._set(path, None)
            if self._watcher:
                self._watcher.forget(path)
            self._hidden_inodes.update(folder.ignored.values())
            for name in folder.files:
                self._set(path + os.sep + name, None)
            waiting += [(path + os.sep + name, inner) for name, inner in folder.folders.items()]

    def _check_files(self, path: str, folder: _Folder, names: Iterable[str]) -> list[str]:
        """The hot loop of a thorough scan. Returns the names that are hard links."""
        linked: list[str] = []
        if not names:
            return linked
        descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY) if _BY_DESCRIPTOR else None
        lead, seen = "" if _BY_DESCRIPTOR else path + os.sep, folder.files
        try:
            for name in names:
                try:
                    now = os.lstat(lead + name, dir_fd=descriptor)
                except FileNotFoundError:
                    seen[name] = None
                    self._set(path + os.sep + name, None)
                    continue
                # The same facts as `stamp_of` and the mode, without the cost of a call.
                facts = hash(
                    (now.st_ctime_ns, now.st_mtime_ns, now.st_size, now.st_ino, now.st_mode)
                )
                if now.st_nlink > 1:
                    linked.append(name)
                if facts != seen[name]:
                    seen[name], state = facts, state_of(now)
                    self._set(path + os.sep + name, state)
                    if state and now.st_nlink > 1:
                        self._linked_inodes.add(state.inode)
        finally:
            if descriptor is not None:
                os.close(descriptor)
        return linked


def _list(path: str) -> dict[str, os.DirEntry[str]]:
    with os.scandir(path) as listing:
        return {entry.name: entry for entry in listing}


def _is_under(path: str, tops: set[str]) -> bool:
    while tops and path:
        if path in tops:
            return True
        path = path.rpartition(os.sep)[0]
    return False
