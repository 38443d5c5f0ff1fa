"""Spots commands that would destroy what undo cannot bring back."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from pathlib import Path

from ..workspace import Workspace
from .command_patterns import GIT_VALUE_OPTIONS
from .ports import Machine
from .script import Command, Script, Word, is_option, split_options
from .touched import DELETERS, DESTROYERS, Touch, paths_of, placed, touches
from .wrappers import FOUND

# Ignored, but made again without anyone noticing.
_CACHES = ("__pycache__", "*.py[co]", ".*_cache", ".DS_Store", ".coverage", "*.egg-info")

# A subcommand, the words of which any one makes it destructive (none: always), and what is lost.
_GIT = (
    ("clean", "-x -X -ff", "ignored files or nested repositories"),
    ("stash", "drop clear", "stashes"),
    ("branch", "-d -D --delete -M -C -f --force", "a branch"),
    ("checkout", "-B", "a branch"),
    ("switch", "-C --force-create", "a branch"),
    ("tag", "-d --delete -f --force", "a tag"),
    ("update-ref", "", "a branch"),
    ("reflog", "expire delete drop", "the reflog"),
    ("gc", "--prune", "unreferenced commits"),
    ("prune", "", "unreferenced commits"),
    ("filter-branch", "", "history"),
    ("filter-repo", "", "history"),
    ("worktree", "-f --force", "a worktree's changes"),
    ("submodule", "deinit", "a submodule's changes"),
    ("push", "-f --force --force-with-lease -d --delete --mirror --prune", "a remote branch"),
)
RISKY_GIT = frozenset({"reset", *(row[0] for row in _GIT)})


def may_destroy(text: str) -> bool:
    """A rough first look, which spares most sessions the parser's import."""
    text = re.sub(r"""\\\n|['"\\]""", "", text)
    words = set(re.findall(r"[\w-]+", text))
    if "git" in words and words & RISKY_GIT:
        return True
    return bool(words & {*DESTROYERS, "-delete"} or re.search(r">(?![&>]|\s*/dev/null)", text))


class Losses:
    def __init__(self, workspace: Workspace, machine: Machine) -> None:
        self._workspace = workspace
        self._machine = machine
        self._made: set[Path] = set()  # by this session's commands, so theirs to replace

    def of(self, text: str, script: Script, cwd: Path) -> list[tuple[Command, str]]:
        """Each destructive command, with what it destroys."""
        found = [(c, _git_loss(c)) for c in script.commands if c.name == "git"]
        for command, folders in placed(script, cwd, self._machine):
            if command.name == "find":
                found.append((command, self._find_loss(command, folders)))
        doomed: dict[Command, list[Path]] = {}
        for touch in touches(script, cwd, self._machine):
            if touch.path is None:
                found.append((touch.command, _unknown_loss(touch, text)))
            elif path := self._doomed(touch, touch.path):
                doomed.setdefault(touch.command, []).append(path)
        found += [(command, self._loss(paths)) for command, paths in doomed.items()]
        return [(command, loss) for command, loss in found if loss]

    def _doomed(self, touch: Touch, named: Path) -> Path | None:
        machine = self._machine
        # Deleting a link leaves what it points to, unless a slash follows its name.
        follows = touch.use != "delete" or touch.word.text.endswith("/") or named.name == ".."
        path = machine.resolve(named) if follows else machine.resolve(named.parent) / named.name
        if touch.use == "read" or path in self._made:
            return None
        if not machine.exists(path):
            if touch.use == "replace":
                self._made.add(path)
            return None
        if touch.use == "replace":
            return None if machine.is_folder(path) or path.suffix == ".log" else path
        moves_git = touch.command.name == "mv" and path.name == ".git"
        return path if touch.use == "delete" or moves_git else None

    def _loss(self, paths: Sequence[Path], names: Sequence[str] = ()) -> str | None:
        workspace = self._workspace
        for path in paths:
            if workspace.root.is_relative_to(path):
                if not names and (workspace.git_dir or path != workspace.root):
                    return "the whole project"
                path = workspace.root
            for lost in self._machine.unsaved(path, names) if workspace.contains(path) else ():
                shown = workspace.display(lost)
                parts = Path(shown).parts
                if ".git" in parts:
                    return f"git's own data ({shown})"
                is_cache = any(fnmatchcase(part, cache) for part in parts for cache in _CACHES)
                if lost not in self._made and not is_cache:
                    return f"{shown}, which is ignored or very large"
        return None

    def _find_loss(self, command: Command, folders: list[Path | None]) -> str | None:
        args = command.words[1:]
        texts = [word.text for word in args]
        runs = [b.name for a, b in pairwise(args) if a.text.startswith(("-exec", "-ok"))]
        if "-delete" not in texts and set(DELETERS).isdisjoint(runs):
            return None
        starts = list(takewhile(lambda word: word.text[:1] not in "-(!", args)) or [Word(".")]
        paths = [path for word in starts for path in paths_of(word, folders, self._machine)]
        if None in paths:
            return "files that are not known in advance"
        names = [b for a, b in pairwise(texts) if a in ("-name", "-iname")]
        negated = any(a in ("!", "-not") and b.endswith("name") for a, b in pairwise(texts))
        return self._loss([self._machine.resolve(p) for p in paths if p], () if negated else names)


def git_words(command: Command) -> list[Word]:
    """From the subcommand on."""
    words = list(command.words[1:])
    while words and is_option(words[0].text):
        del words[: 2 if words[0].text in GIT_VALUE_OPTIONS else 1]
    return words


def _git_loss(command: Command) -> str | None:
    subcommand, *args = git_words(command) or [Word("")]
    options, operands = split_options(args)
    texts = [word.text for word in operands]
    if options & {"--dry-run", "--help"} or (
        "-n" in options and subcommand.text in ("clean", "push", "prune")
    ):
        return None
    if subcommand.text == "reset" and "--hard" in options and texts not in ([], ["HEAD"]):
        return "the commits of this branch"
    if subcommand.text == "push" and any(text.startswith(("+", ":")) for text in texts):
        return "a remote branch"
    given = options | set(texts[:1])
    if any(re.fullmatch(r"-\w*f\w*f\w*", option) for option in options):
        given.add("-ff")
    for name, marks, lost in _GIT:
        if name == subcommand.text and (not marks or given.intersection(marks.split())):
            return lost
    return None


def _unknown_loss(touch: Touch, text: str) -> str | None:
    recursive = split_options(touch.command.words[1:])[0] & {"-r", "-R", "--recursive"}
    if touch.use != "delete" or not recursive or touch.word == FOUND:
        return None
    variable = re.match(r"\$\{?(\w+)", touch.word.text)
    if variable and re.search(rf"""\b{variable[1]}="?(\$\(mktemp\b|/tmp/\w)""", text):
        return None
    return "folders that are not known in advance"
