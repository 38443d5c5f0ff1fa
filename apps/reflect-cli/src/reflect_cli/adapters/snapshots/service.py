"""Undo within a session: watches its tool calls, and serves the front ends' undo and rewind."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from ...core.entries import TurnStart
from ...core.errors import ReflectError, UsageError
from ...core.events import Notice
from ...core.gate import valid_text
from ...core.messages import Json, TurnStatus, UserMessage
from ...core.participant import Participant
from ..files.background import Stop

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

    from ...core.conversation import Conversation
    from ...core.tool import Action, Outcome
    from ..config.settings import UndoSettings
    from .journal import Journal
    from .recorder import Recorder
    from .report import Report
    from .state import Change
    from .store import Store

T = TypeVar("T")
Paths = Sequence[Path] | None  # None: the call may touch anything

_HEAD_START = 1.0  # seconds that the launch and the first request have to themselves
_PATIENCE = 20.0  # seconds that a command waits for the first snapshot
_AFTER_INTERRUPT = 0.04  # seconds that an interrupted call waits for its changes to be found
_SLICE = 0.03  # seconds of copying, between which other work gets its turn


class Undo(Participant):
    name = "undo"
    covers_subagents = True

    def __init__(self, conversation: Conversation, home: Path, settings: UndoSettings) -> None:
        """A subagent's calls count towards the turn of this `conversation`."""
        self._conversation, self._home, self._settings = conversation, home, settings
        self._stop = Stop()
        self._timer: asyncio.TimerHandle | None = None
        self._copying: asyncio.Task[None] | None = None
        self._recording: asyncio.Future[list[Change]] | None = None
        self._open: dict[int, Paths] = {}  # the calls being watched
        self._beginning = asyncio.Lock()
        self._warned: set[str] = set()  # topics
        self._told: set[str] = set()  # the ids of undos whose message for the model is queued

    async def diff(self, turn_id: str | None = None) -> str:
        """Of one turn, by default the last that changed files. Empty when there is none."""

        def show(journal: Journal) -> str:
            wanted = (t for t in journal.turns() if t.about["turn_id"] == turn_id)
            turn = next(wanted, None) if turn_id else journal.latest()
            return journal.diff(turn) if turn else ""

        return self._conversation.gate.clean(await self._ask(show))

    async def changed_files(self) -> dict[str, list[str]]:
        """By turn id, for the turns that can be undone."""
        return await self._ask(
            lambda j: {t.about["turn_id"]: j.files(t) for t in j.turns() if not t.undone}
        )

    async def undo(self, *, force: bool = False, keep: bool = False) -> Report:
        """After `needs_force`, call again with `force` to overwrite or with `keep` to move on."""
        return await self._change(
            lambda j: j.undo([turn] if (turn := j.latest()) else [], force=force, keep=keep)
        )

    async def redo(self) -> Report:
        return await self._change(lambda journal: journal.redo())

    async def rewind(self, turn_id: str, *, force: bool = False, keep: bool = False) -> Report:
        """Takes the files back to before a turn. Call it before rewinding the conversation."""
        ids = self._turn_ids()
        if turn_id not in ids:
            raise UsageError(f"This conversation has no turn {turn_id}.")
        later = set(ids[ids.index(turn_id) :])

        def back(journal: Journal) -> Report:
            turns = [turn for turn in journal.turns() if turn.about["turn_id"] in later]
            return journal.undo(turns, force=force, keep=keep)

        return await self._change(back)

    @asynccontextmanager
    async def watching(self, paths: Paths = None) -> AsyncIterator[None]:
        """For work of the turn that is no tool call, such as a formatter. It never fails it."""
        key = object()
        with suppress(Exception):
            await self._begin(id(key), paths)
        try:
            yield
        finally:
            with suppress(Exception):
                await self._end(id(key), paths)

    async def session_started(self, conversation: Conversation) -> None:
        if conversation is self._conversation and conversation.mode != "plan":
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_HEAD_START, self._copy_in_background)

    async def before_prompt(self, conversation: Conversation, prompt: UserMessage) -> None:
        if conversation is not self._conversation:
            return
        if len(conversation.history.turns) > 1 and (undos := await self._note_undos()):
            from .news import tell

            tell(conversation, undos, self._told)
        if "_recorder" in vars(self) and not (self._open or self._beginning.locked()):
            self._submit(self._recorder.catch_up)  # not awaited: it runs beside the model call

    async def before_tool(self, conversation: Conversation, action: Action) -> None:
        effect = action.intent.effect
        # What the user runs with `!` is their own work.
        if effect in ("edit", "command", "external") and not action.by_user:
            await self._begin(id(action), _paths(action))

    async def after_tool(
        self, conversation: Conversation, action: Action, outcome: Outcome
    ) -> Outcome:
        changes = await self._end(id(action), _paths(action))
        if _paths(action) is not None:
            return outcome

        found = sorted(
            Path(valid_text(change.path)) for change in changes if not change.only_folders
        )
        return replace(outcome, files_changed=(*dict.fromkeys([*outcome.files_changed, *found]),))

    async def turn_ended(self, conversation: Conversation, status: TurnStatus) -> None:
        if conversation is self._conversation:
            self._open.clear()

    async def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        if self._copying:
            self._copying.cancel()
        if "_worker" in vars(self):
            if self._recording:
                await asyncio.wait([self._recording])
            self._stop.set()
            await self._run(self._close_parts)
            self._worker.shutdown(wait=False)

    def _close_parts(self) -> None:
        if "_recorder" in vars(self):
            self._recorder.close()
        if "_store" in vars(self):
            self._store.close()

    async def _begin(self, key: int, paths: Paths) -> None:
        # One at a time, or a call's first changes would pass for the user's in another's scan.
        async with self._beginning:
            if paths is None:
                await self._await_copies()
                if "failed" in self._warned:
                    return
            await self._scan_before(paths)
            if paths is None and await self._await_copies():
                await self._scan_before(paths)  # the user may have saved a file during that wait
            self._open[key] = paths

    async def _scan_before(self, paths: Paths) -> None:
        # With a subagent's call still running, what differs now may be that call's doing.
        overlapping = bool(self._open) and (paths is None or None in self._open.values())
        if overlapping:
            turn = self._turn()
            await self._run(lambda: self._recorder.after(None, turn))
        if paths is not None or not overlapping:
            await self._run(lambda: self._recorder.before(paths))

    async def _end(self, key: int, paths: Paths) -> list[Change]:
        if key not in self._open:
            return []
        del self._open[key]
        turn = self._turn()
        self._recording = recording = self._submit(lambda: self._recorder.after(paths, turn))
        task = asyncio.current_task()
        # An interrupt does not wait for a long scan, which still finishes before the next one.
        interrupted = task and task.cancelling()
        await asyncio.wait([recording], timeout=_AFTER_INTERRUPT if interrupted else None)
        if not recording.done():
            return []
        changes = recording.result()
        if lost := [c.path for c in changes if c.before and not c.before.restorable]:
            name = self._conversation.workspace.display(Path(lost[0]))
            more = f" and {len(lost) - 1} more" if len(lost) > 1 else ""
            self._warn(lost[0], f"Undo has no copy of {name}{more}, so it cannot take this back.")
        if self._recorder.backlog:
            self._copy_in_background()
        return changes

    def _turn(self) -> Json:
        """What the store keeps to identify the current turn."""
        conversation = self._conversation
        prompt = " ".join(conversation.history.prompt[:400].split())
        prompt = prompt if len(prompt) <= 70 else f"{prompt[:67]}..."
        return {"session": conversation.id, "turn_id": conversation.turn_id, "prompt": prompt}

    async def _await_copies(self) -> bool:
        """Whether there was anything to wait for."""
        self._copy_in_background()
        if self._copying is None or self._copying.done() or "slow" in self._warned:
            return False
        if not (await asyncio.wait([self._copying], timeout=2))[0]:
            self._warn("first", "Waiting for undo's snapshot of this project.", "info")
            if not (await asyncio.wait([self._copying], timeout=_PATIENCE))[0]:
                self._warn("slow", "Going on. Until its snapshot is done, undo covers fewer files.")
        return True

    def _copy_in_background(self) -> None:
        """Starts the first snapshot in the background, or the copying of a later backlog."""
        if self._copying is None or (
            self._copying.done() and "failed" not in self._warned and self._recorder.backlog
        ):
            self._copying = asyncio.create_task(self._copy(first=self._copying is None))

    async def _copy(self, *, first: bool) -> None:
        try:
            await self._run(lambda: self._recorder.start())
            while self._recorder.backlog:
                await self._run(lambda: self._recorder.copy_backlog(_SLICE))
            if first:
                await self._run(self._recorder.tidy)
        except Exception as error:
            self._warn("failed", f"Undo will not cover what commands change: {error}.")
        else:
            if count := self._recorder.left_out:
                text = f"Undo leaves out {count:,} file(s) over its size limits, and ignored files."
                self._warn("left out", text, "info")

    def _warn(self, topic: str, text: str, level: Literal["info", "warning"] = "warning") -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            self._conversation.emit(Notice(text, level, "undo"))

    def _turn_ids(self) -> list[str]:
        """Of every branch: a turn that the conversation was rewound past still changed files."""
        return [e.id for e in self._conversation.log.entries if isinstance(e.body, TurnStart)]

    async def _ask(self, question: Callable[[Journal], T]) -> T:
        from .journal import Journal
        from .store import explained

        workspace, among = self._conversation.workspace, set(self._turn_ids())

        def answer() -> T:
            with explained():
                return question(Journal(self._store, workspace, among))

        return await self._run(answer)

    async def _change(self, change: Callable[[Journal], Report]) -> Report:
        if self._open:
            raise ReflectError("A tool call is running. Interrupt it first.")
        report = await self._ask(change)
        await self._note_undos()
        return report

    async def _note_undos(self) -> list[Json]:
        """The undos of this conversation's turns, whoever made them. Each is noted in the log."""
        from .news import unnoted

        conversation = self._conversation
        events = await self._run(lambda: self._store.events())
        turns = {entry.id for entry in conversation.history.turns}
        events = [event for event in events if event["turn_id"] in turns]
        for note in unnoted(conversation.log.entries, events) if events else ():
            conversation.append(note)
        return events

    async def _run(self, work: Callable[[], T]) -> T:
        """In order, and to the end even if the caller is interrupted."""
        return await asyncio.shield(self._submit(work))

    def _submit(self, work: Callable[[], T]) -> asyncio.Future[T]:
        future = asyncio.wrap_future(self._worker.submit(work))
        # Marks a failure as seen, since whoever asked may have left.
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        return future

    @cached_property
    def _worker(self) -> ThreadPoolExecutor:
        from concurrent.futures import ThreadPoolExecutor

        return ThreadPoolExecutor(1, "reflect-undo")

    @cached_property
    def _store(self) -> Store:
        from .store import Store, store_path

        return Store(store_path(self._home, self._conversation.workspace.root))

    @cached_property
    def _recorder(self) -> Recorder:
        from .recorder import Limits, Recorder

        settings, workspace = self._settings, self._conversation.workspace
        limits = Limits(int(settings.max_file_mb * 1e6), int(settings.max_total_mb * 1e6))
        return Recorder(self._store, workspace, self._home, limits, self._stop)


def _paths(action: Action) -> Paths:
    return action.intent.paths if action.intent.effect == "edit" else None
