"""What undo needs to know of git. It only reads, and runs nothing that a repository configures."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from ...core.workspace import Workspace
from ..gitfiles import own_dir
from ..textfile import peek

_INERT = ("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}")
_ID = r"[0-9a-f]{40,64}"


def head(workspace: Workspace) -> str | None:
    """The commit that is checked out; empty before the first one, and None outside git."""
    if (common := workspace.git_dir) is None:
        return None
    value = peek(own_dir(workspace.root) / "HEAD").strip()
    if value.startswith("ref: "):
        name = value.removeprefix("ref: ")
        if (common / "reftable").is_dir():
            value = "".join(_git(workspace.root, "rev-parse", "--verify", "HEAD") or ()).strip()
        elif not (value := peek(common / name).strip()):
            packed, found, _ = peek(common / "packed-refs").partition(f" {name}\n")
            value = packed.rpartition("\n")[2] if found else ""
    return value if re.fullmatch(_ID, value) else ""


def changed_between(root: Path, old: str, new: str) -> set[str] | None:
    """The paths that differ between two commits, or None when git cannot tell."""
    if old and new:
        names = _git(root, "diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new, "--")
    else:
        names = _git(root, "ls-tree", "-r", "-z", "--name-only", old or new)
    return None if names is None else {str(root / name) for name in names}


def tracked_but_ignored(root: Path) -> list[str]:
    names = _git(root, "ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
    return [str(root / name) for name in names or () if ".." not in Path(name).parts]


def _git(root: Path, *arguments: str) -> list[str] | None:
    """None of these commands reads the work tree's content, so no filter runs."""
    program = shutil.which("git")
    if program is None or Path(program).resolve().is_relative_to(root):
        return None
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(
            [program, *_INERT, *arguments],
            cwd=root,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
            timeout=20,
        )
        return [os.fsdecode(name) for name in done.stdout.split(b"\0") if name]
    return None
