"""The recorded turns of a project: list them, show them, take them back, and take that back."""

from __future__ import annotations

import os
import stat
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

from ...core.gate import valid_text
from ...core.messages import Json
from ...core.workspace import Workspace
from ..files.diffs import unified
from ..files.encoding import decode
from . import git
from .copying import capture
from .report import Report
from .restore import restore
from .state import Change, State, combine, same
from .store import ChangeSet, Store

_LARGEST_REMOVED = 200_000_000  # undo keeps a copy of what it replaces, or leaves it alone
_MOST_NAMED = 200
_MOST_DIFFED = 500
_NO_COPY = "undo has no copy of it (too large, unreadable, or not copied in time)"
_SCOPE = "What commands did to ignored files, to git or outside the project is not undone."


class Journal:
    """Its methods block. With `among`, only the turns with those ids count."""

    def __init__(
        self, store: Store, workspace: Workspace, among: Container[str] | None = None
    ) -> None:
        self._store, self._workspace, self._among = store, workspace, among

    def turns(self) -> list[ChangeSet]:
        """Those that left something changed, the newest first."""
        return [turn for turn in self._recorded() if self._net(turn)]

    def latest(self) -> ChangeSet | None:
        """The turn that an undo would take back."""
        return next((t for t in self._recorded() if not t.undone and self._net(t)), None)

    def files(self, turn: ChangeSet) -> list[str]:
        return [self._name(c.path) for c in self._net(turn) if not c.only_folders]

    def diff(self, turn: ChangeSet) -> str:
        changes = [change for change in self._net(turn) if not change.only_folders]
        more = len(changes) - _MOST_DIFFED
        end = f"[{more:,} more files are not shown]\n" if more > 0 else ""
        return "".join(map(self._diff, changes[:_MOST_DIFFED])) + end

    def undo(self, turns: Sequence[ChangeSet], *, force: bool, keep: bool) -> Report:
        """On a conflict the turns stay open, unless told to overwrite it or to keep the file."""
        turns = sorted((turn for turn in turns if not turn.undone), key=lambda turn: turn.id)
        changes, shared = combine(self._changes(turns))
        if not changes:
            return Report("There is nothing to undo.", found=False)
        reasons = dict.fromkeys(shared, "something else changed it between the agent's edits")
        notes = self._check_head(turns[0], changes, reasons)
        steps, conflicts, lost = self._plan(changes, reasons, force=force)
        owners = [turn.id for turn in turns]
        if steps:  # recorded first, so that even an undo that is killed can be taken back
            with self._store.batch():
                self._store.add_changes(self._undo_set(owners), steps)
        failed = restore(self._store, steps)
        done = _done(steps, failed)
        unfinished = bool(conflicts or failed) and not keep
        with self._store.batch():
            self._store.mark(owners, undone=not unfinished)
            self._announce("undone", turns, done)
        if any(turn.about.get("commands") for turn in turns) and steps:
            notes.append(_SCOPE)
        left = conflicts | failed | lost
        report = self._report("Undid", turns, done, left)
        return report._replace(notes=tuple(notes), needs_force=unfinished)

    def redo(self) -> Report:
        """Never overwrites a later change."""
        turns = {turn.id: turn for turn in self._recorded()}
        undos = (u for u in self._store.sets("undo") if not u.undone)
        undo = next((u for u in undos if turns.keys() & set(u.about["sets"])), None)
        if undo is None:
            return Report("There is no undo to take back.", found=False)
        steps, conflicts, lost = self._plan(self._net(undo), {}, force=False)
        failed = restore(self._store, steps)
        done = _done(steps, failed)
        redone = [turns[owner] for owner in undo.about["sets"] if owner in turns]
        with self._store.batch():
            self._store.mark([undo.id], undone=True)
            self._store.mark(undo.about["sets"], undone=not done and bool(conflicts))
            self._announce("redone", redone, done)
        return self._report("Redid", redone, done, conflicts | failed | lost)

    def _recorded(self) -> list[ChangeSet]:
        turns, among = self._store.sets("turn"), self._among
        return [turn for turn in turns if among is None or turn.about["turn_id"] in among]

    def _changes(self, sets: Sequence[ChangeSet]) -> Iterator[Change]:
        return (change for each in sets for change in self._store.changes(each.id))

    def _net(self, change_set: ChangeSet) -> list[Change]:
        return combine(self._changes([change_set]))[0]

    def _undo_set(self, owners: list[int]) -> int:
        """An undo that is finished with `force` is one undo, and takes one redo."""
        last = next(iter(self._store.sets("undo")), None)
        if last and not last.undone and last.about["sets"] == owners:
            return last.id
        return self._store.add_set("undo", {"sets": owners})

    def _check_head(
        self, first: ChangeSet, changes: list[Change], reasons: dict[str, str]
    ) -> list[str]:
        """Adds the files that were committed since to `reasons`, and returns a note on that."""
        old, new = first.about.get("head"), git.head(self._workspace)
        if new is None or new == (old or ""):
            return []
        committed = git.changed_between(self._workspace.root, old or "", new)
        for change in changes:
            if not change.only_folders and (committed is None or change.path in committed):
                reasons[change.path] = "a commit or checkout has changed it since"
        moved = f"from {old[:9]} to {new[:9] or 'no commit'}" if old else f"to {new[:9]}"
        return [f"HEAD has moved {moved}. Undo never changes commits, branches or the index."]

    def _plan(
        self, changes: list[Change], reasons: dict[str, str], *, force: bool
    ) -> tuple[list[Change], dict[str, str], dict[str, str]]:
        """The steps back, the conflicts, and the files that nothing can bring back.

        `reasons` names files that are conflicts even if they are as the agent left them.
        """
        steps, conflicts, lost = [], {}, {}
        with self._store.batch():
            for change in changes:
                path, wanted, left = change
                try:
                    now = capture(self._store, path, _LARGEST_REMOVED)
                except OSError as error:
                    conflicts[path] = str(error.strerror).lower()
                    continue
                if same(now, wanted):
                    continue
                why = reasons.get(path) if same(now, left) else _what_happened(now, left)
                if not (self._has_copy(wanted) and self._has_copy(now)):
                    lost[path] = _NO_COPY
                elif force or not why:
                    steps.append(Change(path, now, wanted))
                elif not (change.only_folders and (now is None or now.is_folder)):
                    conflicts[path] = why
        # A file that was moved, and cannot be put back where it was, must stay where it is.
        orphans = {c.before.inode for c in changes if c.path in lost and c.before and not c.after}
        for step in steps:
            if step.before and step.before.inode in orphans:
                lost[step.path] = "it was moved here from a file that undo has no copy of"
        steps = [step for step in steps if step.path not in lost]
        # A folder whose files all stay deleted would come back empty.
        if idle := _folders_of(conflicts):
            idle -= _folders_of(step.path for step in steps if not step.only_folders)
            steps = [s for s in steps if s.before or not s.only_folders or s.path not in idle]
        return steps, conflicts, lost

    def _has_copy(self, state: State | None) -> bool:
        return (
            not state or state.is_folder or bool(state.content and self._store.has(state.content))
        )

    def _announce(self, kind: str, turns: Sequence[ChangeSet], done: Sequence[Change]) -> None:
        """Leaves an event for the session of each turn: see `news`."""
        paths = {step.path for step in done if not step.only_folders}
        for turn in turns:
            own = paths.intersection(change.path for change in self._store.changes(turn.id))
            if own:
                event: Json = {"id": os.urandom(6).hex(), "kind": kind}
                event |= {key: turn.about[key] for key in ("session", "turn_id", "prompt")}
                self._store.add_event(
                    event | {"files": [*map(valid_text, sorted(own))][:_MOST_NAMED]}
                )

    def _report(
        self, verb: str, turns: Sequence[ChangeSet], done: Sequence[Change], left: dict[str, str]
    ) -> Report:
        if left:
            verb = f"{verb} part of" if done else "Changed nothing of"
        files = [step for step in done if not step.only_folders] or done
        return Report(
            f"{verb} {_describe(turns)}:",
            tuple((self._name(s.path), "restored" if s.after else "removed") for s in files),
            tuple((self._name(path), why) for path, why in sorted(left.items())),
        )

    def _name(self, path: str) -> str:
        return valid_text(self._workspace.display(Path(path)))

    def _diff(self, change: Change) -> str:
        name, texts = self._name(change.path), list[str | None]()
        old, new = (None if s is None or s.is_folder else s for s in change[1:])
        lead = ""
        if old and new and old.mode != new.mode:
            lead = f"Mode of {name}: {stat.filemode(old.mode)} to {stat.filemode(new.mode)}\n"
            if old.content and old.content == new.content:
                return lead
        for state in (old, new):
            data = self._store.get(state.content) if state else b""
            decoded = None if data is None else decode(data)
            if decoded is None:
                verb = "changed" if old and new else "was deleted" if old else "was created"
                return f"{lead}{'Large' if data is None else 'Binary'} file {name} {verb}\n"
            texts.append(valid_text(decoded[0]) if state else None)
        return lead + unified(name, *texts)


def _folders_of(paths: Iterable[str]) -> set[str]:
    return {str(folder) for path in paths for folder in Path(path).parents}


def _done(steps: Sequence[Change], failed: Container[str]) -> list[Change]:
    """A new folder that still holds something has stayed, which is no failure."""
    return [s for s in steps if s.path not in failed and (s.after or not os.path.isdir(s.path))]


def _what_happened(now: State | None, left: State | None) -> str:
    if now is None:
        return "it has been deleted since"
    return "it has been changed since" if left else "it has been created again since"


def _describe(turns: Sequence[ChangeSet]) -> str:
    first = f'"{turns[0].about["prompt"]}"'
    return f"the turn {first}" if len(turns) == 1 else f"{len(turns)} turns, from {first} on"
