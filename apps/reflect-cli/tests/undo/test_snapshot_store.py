import os
import random
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from undo_bench import UndoDesk

from reflect_cli.adapters.config.settings import UndoSettings
from reflect_cli.adapters.snapshots.journal import Journal
from reflect_cli.adapters.snapshots.store import Store, store_path
from reflect_cli.core.errors import ReflectError
from reflect_cli.core.events import Notice
from reflect_cli.core.workspace import Workspace


def path_of(desk):
    return store_path(desk.home, desk.folder)


async def test_the_store_is_private_and_bounded_and_the_last_turn_stays(tmp_path):
    async with UndoDesk(tmp_path, settings=UndoSettings(max_total_mb=0.5)) as desk:
        for n in range(20):
            await desk.run(lambda n=n: desk.put("f", random.Random(n).randbytes(50_000)) and None)
        await desk.undo.undo()
        assert all(path.stat().st_mode & 0o077 == 0 for path in desk.home.rglob("*"))
    assert (desk.folder / "f").read_bytes() == random.Random(18).randbytes(50_000)
    assert path_of(desk).stat().st_size < 600_000


async def test_a_store_that_nobody_has_used_for_a_month_is_removed(tmp_path):
    old, recent = (tmp_path / "state/snapshots" / name for name in ("old.db", "recent.db"))
    for path in (old, recent):
        Store(path).close()
    os.utime(old, (time.time() - 31 * 86_400,) * 2)
    async with UndoDesk(tmp_path) as desk:
        await desk.run(":")
    assert (old.exists(), recent.exists()) == (False, True)


async def test_a_file_changed_while_reflect_was_closed_is_copied_again(tmp_path):
    async with UndoDesk(tmp_path) as desk:
        path = desk.put("f", "old")
        await desk.run(":")
    times = path.stat()
    path.write_text("new")
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    async with UndoDesk(tmp_path) as desk:
        await desk.run("rm f")
        await desk.undo.undo()
    assert path.read_text() == "new"


async def test_a_turn_that_another_session_prunes_midway_is_still_recorded(tmp_path):
    async with UndoDesk(tmp_path) as desk:

        def prune():
            with closing(sqlite3.connect(path_of(desk))) as db, db:
                db.execute("DELETE FROM sets")

        await desk.run("touch first", prune, "touch second")
        assert (await desk.undo.undo()).restored == ("second",)


async def test_a_damaged_store_is_set_aside(tmp_path):
    async with UndoDesk(tmp_path) as desk:
        path_of(desk).parent.mkdir(parents=True)
        path_of(desk).write_bytes(b"not a database" * 100)
        await desk.run("touch f")
        assert (await desk.undo.undo()).restored == ("f",)


async def test_a_newer_store_is_left_alone_and_the_turn_goes_on(tmp_path):
    async with UndoDesk(tmp_path) as desk:
        Store(path_of(desk)).close()
        with closing(sqlite3.connect(path_of(desk))) as db:
            db.execute("PRAGMA user_version = 2")
        before = path_of(desk).read_bytes()
        await desk.run("touch f")
        with pytest.raises(ReflectError, match="newer reflect"):
            await desk.undo.undo()
    assert (desk.folder / "f").exists()
    assert any("newer reflect" in notice.text for notice in desk.of(Notice))
    assert path_of(desk).read_bytes() == before


def test_a_store_of_the_first_version_can_be_undone(tmp_path):
    project = tmp_path.resolve()
    (project / "f").write_text("after\n")
    (project / "f").chmod(0o644)
    with closing(sqlite3.connect(tmp_path / "v1.db")) as db:
        db.executescript(Path(__file__).with_name("snapshots_v1.sql").read_text())
        db.execute("UPDATE changes SET path = ?", (bytes(project / "f"),))
        db.commit()
    with closing(Store(tmp_path / "v1.db")) as store:
        journal = Journal(store, Workspace(project, project, "0" * 32))
        assert journal.undo([journal.latest()], force=False, keep=False).restored == ("f",)
    assert (project / "f").read_text() == "before\n"
