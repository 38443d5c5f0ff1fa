"""Learns from Linux's inotify which names have changed in each folder, so a scan can skip the rest.

It errs on one side only: of a folder that it cannot vouch for, it says that anything may have
changed. A scan needs every event up to this instant, which the watching libraries, with their
threads, do not promise. The numbers are the kernel's: include/uapi/linux/{inotify,magic}.h.
"""

from __future__ import annotations

import ctypes
import os
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

# MODIFY, ATTRIB, MOVED_FROM, MOVED_TO, CREATE, DELETE, and CLOSE_WRITE, which is the only sign
# of a write through a memory map.
_CHANGES = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200 | 0x8
_ONLY_FOLDER, _DONT_FOLLOW, _OVERFLOW = 0x1000000, 0x2000000, 0x4000
_EVENT = struct.Struct("iIII")  # watch, kind, cookie, and the length of the name that follows
# On any other file system, another machine or a driver may change files without an event.
_LOCAL_FILE_SYSTEMS = {
    0xEF53: "ext4",
    0x58465342: "xfs",
    0x9123683E: "btrfs",
    0xF2F52010: "f2fs",
    0x01021994: "tmpfs",
    0x794C7630: "overlay",
}
_SHARE_OF_WATCHES = 0.25  # editors and dev servers draw on the same allowance


def open_watcher() -> Watcher | None:
    """None where there is no inotify, or the user's allowance is used up."""
    if sys.platform == "linux":
        with suppress(OSError, ValueError):
            allowed = int(Path("/proc/sys/fs/inotify/max_user_watches").read_bytes())
            libc = ctypes.CDLL(None)
            if (fd := libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)) >= 0:
                return Watcher(libc, fd, int(allowed * _SHARE_OF_WATCHES))
    return None


class Watcher:
    def __init__(self, libc: ctypes.CDLL, fd: int, most_watches: int) -> None:
        self._libc, self._fd, self._most_watches = libc, fd, most_watches
        self._watches: dict[str, int] = {}
        self._folders: dict[int, str] = {}  # the reverse of that
        self._changed: dict[str, set[str] | None] = {}  # by folder; None stands for any name
        self._is_local: dict[int, bool] = {}  # by device

    def close(self) -> None:
        os.close(self._fd)

    def folders_to_visit(self) -> set[str]:
        """Those in which something may have changed, and the folders above them."""
        for watch, kind, name in self._events():
            if kind & _OVERFLOW:
                self.suspect_all()
            elif folder := self._folders.get(watch):
                self.suspect(folder, [name])
        found: set[str] = set()
        for folder in self._changed:
            while folder and folder not in found:
                found.add(folder)
                folder = folder.rpartition("/")[0]
        return found

    def take(self, folder: str, device: int) -> set[str] | None:
        """The names that have changed since the last time; None if any may have.

        Call it before looking at the folder, since it also starts to watch it.
        """
        names, watch = self._changed.pop(folder, set()), self._add_watch(folder, device)
        if watch == self._watches.get(folder):
            return names
        self.forget(folder)  # a watch follows its folder, and another one has this path now
        if watch < 0:
            self._changed[folder] = None
            return None
        if moved_from := self._folders.get(watch):
            del self._watches[moved_from]
            self._changed[moved_from] = None
        self._watches[folder], self._folders[watch] = watch, folder
        return None

    def suspect(self, folder: str, names: Iterable[str] | None) -> None:
        """Has the next scan visit this folder, and look at these names, or at all."""
        if names is None:
            self._changed[folder] = None
        elif (known := self._changed.setdefault(folder, set())) is not None:
            known.update(names)

    def suspect_all(self) -> None:
        self._changed |= dict.fromkeys(self._watches)

    def forget(self, folder: str) -> None:
        self._changed.pop(folder, None)
        if (watch := self._watches.pop(folder, None)) is not None:
            del self._folders[watch]
            self._libc.inotify_rm_watch(self._fd, watch)

    def _add_watch(self, folder: str, device: int) -> int:
        """A folder that is watched already keeps its number. Negative if it cannot be watched."""
        path = os.fsencode(folder)
        if device not in self._is_local:
            status = (ctypes.c_ulong * 32)()  # a struct statfs, which starts with the type
            self._libc.statfs(path, status)
            self._is_local[device] = status[0] in _LOCAL_FILE_SYSTEMS
        has_room = folder in self._watches or len(self._watches) < self._most_watches
        if not (has_room and self._is_local[device]):
            return -1
        mask = _CHANGES | _ONLY_FOLDER | _DONT_FOLLOW
        return int(self._libc.inotify_add_watch(self._fd, path, mask))

    def _events(self) -> Iterator[tuple[int, int, str]]:
        """Those that are queued now, and no later ones: a busy writer must not hold up the scan."""
        import fcntl
        import termios

        (size,) = struct.unpack("i", fcntl.ioctl(self._fd, termios.FIONREAD, bytes(4)))
        data, at = os.read(self._fd, size) if size else b"", 0
        while at < len(data):
            watch, kind, _, length = _EVENT.unpack_from(data, at)
            at += _EVENT.size + length
            yield watch, kind, os.fsdecode(data[at - length : at].rstrip(b"\0"))
