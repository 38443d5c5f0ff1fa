"""One project's snapshots in SQLite: contents by hash, and the changes of each turn and undo."""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import ReflectError
from ...core.messages import Json
from ..home import private_dir
from .state import Change, State

VERSION = 1
KEEP_DAYS = 30
KEEP_SETS = 200
_SCHEMA = """
CREATE TABLE IF NOT EXISTS blobs (hash BLOB PRIMARY KEY, data BLOB NOT NULL);
-- Spares the next process from reading files that have not changed.
CREATE TABLE IF NOT EXISTS files (path BLOB PRIMARY KEY, stamp INT, hash BLOB) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sets (
    id INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, time REAL, about TEXT, undone INT DEFAULT 0);
CREATE TABLE IF NOT EXISTS changes (
    owner INT REFERENCES sets ON DELETE CASCADE, path BLOB,
    old_mode INT, old_size INT, old_inode INT, old_stamp INT, old_hash BLOB,
    new_mode INT, new_size INT, new_inode INT, new_stamp INT, new_hash BLOB);
CREATE INDEX IF NOT EXISTS changes_by_owner ON changes (owner);
CREATE INDEX IF NOT EXISTS changes_uncopied ON changes (new_stamp) WHERE new_hash IS NULL;
-- Undos and redos, for the sessions that have yet to hear of them.
CREATE TABLE IF NOT EXISTS events (time REAL, data TEXT);
"""


class ChangeSet(NamedTuple):
    id: int
    time: float
    about: Json  # of a turn: session, turn_id, prompt, head; of an undo: the turns' set ids
    undone: bool


def store_path(home: Path, root: Path) -> Path:
    """By path rather than project id: worktrees and copies share the id, but not their files."""
    return home / "snapshots" / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:24]}.db"


@contextmanager
def explained() -> Iterator[None]:
    """Turns a failure of the database or the disk into an error for the user."""
    try:
        yield
    except BrokenPipeError:  # whoever read a listing has left
        raise
    except (sqlite3.Error, OSError) as error:
        raise ReflectError(
            f"Cannot use undo's snapshots: {error}. Check the space and permissions of the "
            "snapshots folder in reflect's state folder."
        ) from None


class Store:
    """For one thread at a time. Several processes may share the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        private_dir(path.parent)
        try:
            self._db = self._connect()
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode not in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                raise
            path.replace(path.with_suffix(".damaged"))
            self._db = self._connect()

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Writes inside it are one transaction, which starts with the first of them."""
        try:
            yield
        finally:
            # Also after an error: callers remember the hashes of what was put so far.
            self._db.commit()

    def put(self, data: bytes) -> bytes:
        """Returns the hash by which to `get` it."""
        key = hashlib.sha256(data).digest()[:20]
        if not self.has(key):
            packed = zlib.compress(data, 1)
            self._db.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", (key, packed))
        return key

    def has(self, key: bytes) -> bool:
        return bool(self._db.execute("SELECT 1 FROM blobs WHERE hash = ?", (key,)).fetchone())

    def get(self, key: bytes | None) -> bytes | None:
        """None when the copy is missing or damaged."""
        row = self._db.execute("SELECT data FROM blobs WHERE hash = ?", (key,)).fetchone()
        with suppress(zlib.error):
            return zlib.decompress(row[0]) if row else None
        return None

    def copies(self) -> dict[str, tuple[int, bytes]]:
        """The stamp and the hash of each file when it was last copied."""
        rows = self._db.execute("SELECT path, stamp, hash FROM files")
        return {os.fsdecode(path): (stamp, key) for path, stamp, key in rows}

    def remember_copy(self, path: str, state: State, *, settled: bool) -> None:
        """Also completes the changes that were recorded before this copy was made."""
        row = (os.fsencode(path), state.stamp if settled else None, state.content)
        self._db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", row)
        self._db.execute(
            "UPDATE changes SET new_hash = ? WHERE new_hash IS NULL AND new_stamp = ?",
            (state.content, state.stamp),
        )

    def forget_copies(self, paths: Iterable[str]) -> None:
        if rows := [(os.fsencode(path),) for path in paths]:
            self._db.executemany("DELETE FROM files WHERE path = ?", rows)

    def add_set(self, kind: str, about: Json) -> int:
        row = (kind, time.time(), json.dumps(about))
        cursor = self._db.execute("INSERT INTO sets (kind, time, about) VALUES (?, ?, ?)", row)
        return cursor.lastrowid or 0

    def sets(self, kind: str) -> list[ChangeSet]:
        """The newest first."""
        query = "SELECT id, time, about, undone FROM sets WHERE kind = ? ORDER BY id DESC"
        rows = self._db.execute(query, (kind,))
        return [ChangeSet(n, at, json.loads(about), bool(undone)) for n, at, about, undone in rows]

    def mark(self, owners: Iterable[int], *, undone: bool) -> None:
        rows = [(undone, owner) for owner in owners]
        self._db.executemany("UPDATE sets SET undone = ? WHERE id = ?", rows)

    def reopen_set(self, owner: int, about: Json) -> bool:
        """For a turn that has more changes to add. False if its set is gone."""
        query = "UPDATE sets SET about = ?, undone = 0 WHERE id = ?"
        return self._db.execute(query, (json.dumps(about), owner)).rowcount > 0

    def add_changes(self, owner: int, changes: Sequence[Change]) -> None:
        nothing = (None,) * len(State._fields)
        rows = (
            (owner, os.fsencode(path), *(before or nothing), *(after or nothing))
            for path, before, after in changes
        )
        self._db.executemany(f"INSERT INTO changes VALUES ({', '.join('?' * 12)})", rows)

    def changes(self, owner: int) -> list[Change]:
        rows = self._db.execute("SELECT * FROM changes WHERE owner = ? ORDER BY rowid", (owner,))
        return [Change(os.fsdecode(row[1]), _state(row[2:7]), _state(row[7:])) for row in rows]

    def add_event(self, data: Json) -> None:
        self._db.execute("INSERT INTO events VALUES (?, ?)", (time.time(), json.dumps(data)))

    def events(self) -> list[Json]:
        rows = self._db.execute("SELECT data FROM events ORDER BY rowid")
        return [json.loads(data) for (data,) in rows]

    @property
    def size(self) -> int:
        names = ("page_count", "freelist_count", "page_size")
        pages, free, each = (self._db.execute(f"PRAGMA {name}").fetchone()[0] for name in names)
        return int((pages - free) * each)

    def prune(self, most_bytes: int) -> None:
        """Drops what is old, then the oldest sets but the last until the store is small enough."""
        db, keep, cutoff = self._db, KEEP_SETS, time.time() - KEEP_DAYS * 86_400
        with self.batch():
            db.execute("DELETE FROM events WHERE time < ?", (cutoff,))
            while True:
                db.execute(
                    "DELETE FROM sets WHERE time < ? OR id NOT IN "
                    "(SELECT id FROM sets ORDER BY id DESC LIMIT ?)",
                    (cutoff, keep),
                )
                db.execute(
                    "DELETE FROM blobs WHERE hash IN (SELECT hash FROM blobs EXCEPT SELECT hash "
                    "FROM files EXCEPT SELECT old_hash FROM changes "
                    "EXCEPT SELECT new_hash FROM changes)"
                )
                keep = db.execute("SELECT count(*) * 3 / 4 FROM sets").fetchone()[0]
                if not keep or self.size <= most_bytes:
                    break
        db.executescript("PRAGMA incremental_vacuum")

    def _connect(self) -> sqlite3.Connection:
        # SQLite gives its side files the mode of this one.
        if not self.path.exists():
            os.close(os.open(self.path, os.O_CREAT | os.O_RDWR, 0o600))
        db = sqlite3.connect(self.path, timeout=20, check_same_thread=False)
        try:
            version = db.execute("PRAGMA user_version").fetchone()[0]
            if version > VERSION:
                raise ReflectError(f"{self.path} was written by a newer reflect. Upgrade reflect.")
            db.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
            if version < VERSION:
                db.executescript(
                    "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;"
                    f"{_SCHEMA} PRAGMA user_version = {VERSION}; COMMIT"
                )
        except BaseException:
            db.close()
            raise
        return db


def drop_unused_stores(own: Path) -> None:
    """Those of projects that have not been opened for as long as a turn is kept."""
    own.touch()
    for path in (*own.parent.glob("*.db"), *own.parent.glob("*.damaged")):
        with suppress(OSError):
            parts = list(own.parent.glob(f"{path.name}*"))
            if all(time.time() - part.stat().st_mtime > KEEP_DAYS * 86_400 for part in parts):
                for part in parts:
                    part.unlink()


def _state(row: Sequence[Any]) -> State | None:
    return None if row[0] is None else State(*row)
