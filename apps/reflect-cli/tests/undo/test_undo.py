import asyncio
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from bench import calls
from hypothesis import example, given, settings
from hypothesis import strategies as st
from undo_bench import UndoDesk

from reflect_cli.adapters.config.settings import UndoSettings
from reflect_cli.adapters.snapshots import recorder, tree
from reflect_cli.core.events import Idle, Notice
from reflect_cli.core.operations import Interrupt, Prompt, RunTool


@pytest.fixture(autouse=True, scope="module", params=["walked", "watched"])
def scans(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tree, "WATCH_FROM", 0 if request.param == "watched" else 10**9)
        yield


@pytest.fixture
async def desk(tmp_path):
    async with UndoDesk(tmp_path, git=True) as desk:
        yield desk
    assert not [n for n in desk.of(Notice) if "Going on without" in n.text]


NAMES = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/f", "é x"])
MODES = st.sampled_from([0o700, 0o755, 0o750, 0o1777, 0o2755])
STEPS = st.one_of(
    st.tuples(st.just("write"), NAMES, st.sampled_from([b"", b"1\r\n", b"2\r\n", b"\0\xff"])),
    st.tuples(st.just("chmod"), NAMES, MODES),
    st.tuples(st.sampled_from(["remove", "mkdir", "move", "symlink", "link"]), NAMES, NAMES),
    st.tuples(st.just("Edit"), NAMES, st.sampled_from(["1", "2", ""])),
)


def perform(folder, kind, name, value):
    path = folder / name
    with suppress(OSError):
        if kind in ("write", "mkdir"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(value) if kind == "write" else path.mkdir()
        elif kind == "chmod":
            path.chmod(value)
        elif kind == "move":
            path.rename(folder / value)
        else:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(True)
            if kind != "remove":
                (os.symlink if kind == "symlink" else os.link)(folder / value, path)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(STEPS, max_size=8), st.lists(st.lists(STEPS, max_size=5), min_size=1, max_size=4))
@example([], [[("link", "b", "a")], [("Edit", "a", "1")], [("Edit", "b", "3")]])
@example([], [[("link", "b", "a"), ("Edit", "a", "1")]])
def test_random_turns_are_undone_and_redone_to_the_exact_bytes_and_modes(start, turns):
    async def check(folder):
        async with UndoDesk(folder) as desk:

            def call(step):
                if step[0] == "Edit":
                    return "Edit", {"file_path": step[1], "old_string": step[2], "new_string": "3"}
                return desk.step(lambda: perform(desk.folder, *step))

            desk.put("a", b"1\r\n")
            desk.put("d/e/f", b"2\n")
            for step in start:
                perform(desk.folder, *step) if step[0] != "Edit" else None
            pictures = [desk.picture()]
            for steps in turns:
                await desk.turn(*map(call, steps))
                if (picture := desk.picture()) != pictures[-1]:
                    pictures.append(picture)
            for picture in reversed(pictures[:-1]):
                report = await desk.undo.undo()
                assert (desk.picture(), report.conflicts) == (picture, ())
            assert not (await desk.undo.undo()).found
            for picture in pictures[1:]:
                await desk.undo.redo()
                assert desk.picture() == picture
            await desk.undo.rewind(desk.conversation.history.turns[0].id)
            assert desk.picture() == pictures[0]

    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check(Path(folder)))


async def test_what_the_user_changed_meanwhile_or_afterwards_survives(desk):
    desk.shell("echo 0 | tee agent between after > /dev/null")

    def meanwhile(request):
        desk.shell("echo mine > between; echo mine > new")
        return calls(desk.step("echo 2 >> agent"))

    desk.chat.script[:] = [calls(desk.step("echo 1 >> agent")), meanwhile, "done"]
    assert (await desk.prompt("go")).files_changed == (str(desk.folder / "agent"),)
    desk.put("after", "mine\n")
    await desk.do(RunTool(*desk.step("echo mine > typed")))
    assert (await desk.undo.undo()).restored == ("agent",)
    contents = {name: data for name, (_, data) in desk.picture().items()}
    assert contents == {"agent": b"0\n"} | dict.fromkeys(
        ["between", "new", "after", "typed"], b"mine\n"
    )


async def test_a_conflict_is_reported_and_a_forced_undo_can_be_taken_back(desk):
    both, other = desk.put("both", "0"), desk.put("other", "0")
    await desk.run("printf 1 | tee both > other")
    both.write_text("mine")
    report = await desk.undo.undo()
    assert (report.needs_force, both.read_text(), other.read_text()) == (True, "mine", "0")
    assert "both: it has been changed since" in report.text
    assert not (await desk.undo.undo(force=True)).needs_force
    assert both.read_text() == "0"
    await desk.undo.redo()
    assert (both.read_text(), other.read_text()) == ("mine", "1")
    await desk.undo.undo(keep=True)
    assert (both.read_text(), (await desk.undo.undo()).found) == ("mine", False)


async def test_the_users_edit_between_two_of_the_agents_is_a_conflict(desk):
    path = desk.put("f", "0\n")

    def meanwhile(request):
        desk.shell("echo mine >> f")
        return calls(desk.step("echo 2 >> f"))

    desk.chat.script[:] = [calls(desk.step("echo 1 >> f")), meanwhile, "done"]
    await desk.prompt("go")
    assert (await desk.undo.undo()).needs_force
    assert "mine" in path.read_text()


@pytest.mark.parametrize("packed", [False, True])
async def test_committed_work_survives_and_a_moved_head_is_reported(desk, packed):
    desk.shell("echo 0 | tee a b c > /dev/null; git add .; git commit -qm one")
    desk.shell("git pack-refs --all" if packed else ":")
    await desk.run("echo agent | tee a > c")
    desk.shell("echo mine > b; git commit -qm two b c")
    report = await desk.undo.undo()
    assert [(desk.folder / name).read_text() for name in "abc"] == ["0\n", "mine\n", "agent\n"]
    assert "HEAD has moved" in report.text
    assert [name for name, _ in report.conflicts] == ["c"]
    desk.shell("git diff --quiet HEAD")


async def test_a_folder_that_stays_is_not_reported_as_removed(desk):
    desk.put(".gitignore", "*.log")
    await desk.run("mkdir -p empty logs; echo 1 > logs/a.log")
    assert (await desk.undo.undo()).done == (("empty", "removed"),)
    assert (desk.folder / "logs/a.log").exists()


async def test_no_empty_folder_comes_back_for_files_that_are_left(desk):
    desk.shell("mkdir -p old/deep; echo 0 > old/deep/a; git add .; git commit -qm one")
    await desk.run("git rm -qr old; mkdir new; echo 1 > new/b")
    desk.shell("git add .; git commit -qm two")
    before = desk.picture()
    assert (await desk.undo.undo()).summary.startswith("Changed nothing")
    assert desk.picture() == before
    await desk.undo.undo(force=True)
    assert (desk.folder / "old/deep/a").exists() and not (desk.folder / "new").exists()


async def test_git_is_left_alone_and_runs_nothing_of_the_repositorys(desk):
    desk.put(".gitattributes", "* text=auto filter=trap\n")
    desk.shell(
        "echo 0 > a; git add .; git commit -qm one; echo 1 > a; git stash -q; git init -q sub"
    )
    await desk.run("printf 'x\\r\\n' | tee a > sub/nested")
    desk.shell("git commit -qm two --allow-empty")
    desk.shell("for key in core.fsmonitor filter.trap.clean; do git config $key 'touch ran'; done")
    before = {p: p.read_bytes() for p in (desk.folder / ".git").rglob("*") if p.is_file()}
    async with UndoDesk(desk.folder.parent, log=desk.conversation.log) as again:
        again.conversation.workspace = desk.conversation.workspace
        await again.run(":")
        assert (await again.undo.undo()).restored == ("a", "sub/nested")
    assert before == {p: p.read_bytes() for p in (desk.folder / ".git").rglob("*") if p.is_file()}
    assert not (desk.folder / "ran").exists()


async def test_ignored_files_are_covered_once_edited_or_tracked(desk):
    desk.put(".gitignore", "*.local\nbuild/\n")
    desk.shell("echo 0 | tee edited.local tracked.local other.local > /dev/null; git add -f tr*")
    before, outside = desk.picture(), desk.folder.parent / "outside" / "f"
    await desk.turn(
        ("Edit", {"file_path": "edited.local", "old_string": "0", "new_string": "1"}),
        ("Write", {"file_path": "build/deep/new", "content": "1"}),
        ("Write", {"file_path": str(outside), "content": "1"}),
        desk.step("echo 2 | tee edited.local tracked.local > other.local"),
    )
    report = await desk.undo.undo()
    assert desk.picture() == before | {"other.local": (before["other.local"][0], b"2\n")}
    assert not outside.parent.exists()
    assert "ignored files" in report.text


@pytest.mark.parametrize(
    ("command", "survivor"),
    [("rm .gitignore", "data/db"), ("mv data moved", "moved/db"), ("mv .env env.old", "env.old")],
)
async def test_an_ignored_file_that_comes_into_sight_is_not_taken_for_new(desk, command, survivor):
    desk.shell("printf '.env\\ndata/\\n' > .gitignore; mkdir data; echo mine | tee .env > data/db")
    await desk.run(command)
    await desk.undo.undo()
    assert (desk.folder / survivor).read_text() == "mine\n"
    assert (desk.folder / ".gitignore").exists()


async def test_a_file_that_a_command_changes_and_hides_is_restored(desk):
    path = desk.put("f", "0")
    await desk.run("echo f > .gitignore; echo 1 > f")
    await desk.undo.undo()
    assert path.read_text() == "0"


async def test_a_file_too_large_to_copy_is_named_and_never_lost(tmp_path):
    async with UndoDesk(tmp_path, settings=UndoSettings(max_file_mb=0.001)) as desk:
        desk.put("big", "x" * 2000)
        await desk.run("mv big moved")
        report = await desk.undo.undo(force=True)
        assert (desk.folder / "moved").read_text() == "x" * 2000
        assert "big: undo has no copy" in report.text
        await desk.edit("moved", "x", "y", replace_all=True)
        await desk.undo.undo()
        assert (desk.folder / "moved").read_text() == "x" * 2000
    assert any("no copy of big" in notice.text for notice in desk.of(Notice))


async def test_undo_never_writes_through_a_folder_that_became_a_link(desk):
    outside = desk.folder.parent / "outside"
    outside.mkdir()
    desk.put("d/f", "0")
    await desk.run("rm d/f")
    desk.shell(f"rmdir d; ln -s {outside} d")
    assert "now a link" in (await desk.undo.undo(force=True)).text
    assert list(outside.iterdir()) == []


async def test_an_interrupted_command_can_be_undone(desk):
    started = asyncio.Event()

    async def endless():
        desk.put("half", "done")
        started.set()
        await asyncio.Event().wait()

    desk.chat.script[:] = [calls(desk.step(endless))]
    desk.session.submit(Prompt("go"))
    await started.wait()
    desk.session.submit(Interrupt())
    await desk.until(Idle)
    assert (await desk.undo.undo()).restored == ("half",)


async def test_overlapping_work_all_belongs_to_the_turn(desk):
    desk.put(".gitignore", "ignored\n")
    ignored = desk.put("ignored", "0")
    before = desk.picture()

    async def outer():
        desk.put("first", "1")
        async with desk.undo.watching():
            desk.put("second", "1")
        async with desk.undo.watching([ignored]):
            ignored.write_text("1")

    await desk.run(outer)
    await desk.undo.undo()
    assert desk.picture() == before


async def test_calls_that_begin_together_do_not_hide_each_others_changes(desk):
    async def call(name):
        async with desk.undo.watching():
            desk.put(name, "1")

    await desk.run(":")
    await asyncio.gather(*map(call, "abcdefgh"))
    assert (await desk.undo.undo()).restored == tuple("abcdefgh")


async def test_a_file_saved_while_a_command_waits_for_copies_is_the_users(desk, monkeypatch):
    await desk.run(":")
    monkeypatch.setattr(recorder, "_COPY_SECONDS", 0)
    copy_backlog = recorder.Recorder.copy_backlog

    def save_meanwhile(self, seconds):
        if not (desk.folder / "mine").exists():
            desk.put("mine", "saved")
        copy_backlog(self, seconds)

    def unpack_meanwhile(request):
        desk.put("unpacked", "to be copied")
        return calls(desk.step("touch made"))

    monkeypatch.setattr(recorder.Recorder, "copy_backlog", save_meanwhile)
    desk.chat.script[:] = [unpack_meanwhile, "done"]
    await desk.prompt("go")
    assert (await desk.undo.undo()).restored == ("made",)
    assert (desk.folder / "mine").exists()


async def test_rewind_diff_and_what_the_log_and_the_model_are_told(desk):
    path = desk.put("f", "0\n")
    first = await desk.run("echo 1 > f")
    second = await desk.run(":")
    third = await desk.run("echo 3 > f; chmod 755 f; printf '\\0' > g")
    assert await desk.undo.diff(first) == "--- a/f\n+++ b/f\n@@ -1,1 +1,1 @@\n-0\n+1\n"
    assert "to -rwxr-xr-x" in await desk.undo.diff()
    assert "Binary file g was created" in await desk.undo.diff()
    assert await desk.undo.changed_files() == {first: ["f"], third: ["f", "g"]}
    await desk.undo.rewind(second)
    assert path.read_text() == "1\n"
    [note] = desk.conversation.history.notes("undone")
    assert (note["turn_id"], note["files"]) == (third, [str(path), str(desk.folder / "g")])
    await desk.turn()
    await desk.turn()
    [told] = desk.conversation.history.told("undo")
    assert "f, g" in told.text


async def test_even_the_removal_of_the_whole_project_is_undone(tmp_path):
    async with UndoDesk(tmp_path) as desk:
        desk.put("d/f", "0")
        before = desk.picture()
        await desk.run(lambda: shutil.rmtree(desk.folder))
        await desk.undo.undo()
        assert desk.picture() == before


async def test_read_only_files_and_folders_are_restored_and_removed(desk):
    desk.shell("mkdir d; echo 0 | tee f > d/g; chmod 444 f d/g; chmod 555 d")
    before = desk.picture()
    await desk.run(
        "chmod u+w f d; echo 1 > f; chmod 400 f; rm -f d/g; mkdir n; touch n/x; chmod 500 n d"
    )
    assert (await desk.undo.undo()).conflicts == ()
    assert desk.picture() == before
