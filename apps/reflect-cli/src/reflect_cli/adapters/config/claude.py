"""Claude Code's settings files, for their permission rules and hooks.

They belong to another program, so a fault in one is reported and never stops reflect.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import UsageError
from ...core.messages import Json
from ...core.workspace import Workspace
from ..jsonfile import merged, read_lenient_json
from .file import mistyped, place_of

_LISTS = ("allow", "ask", "deny")


class ClaudeFile(NamedTuple):
    path: Path
    of_project: bool
    rules: dict[str, list[Any]]  # under "allow", "ask" and "deny"
    hooks: Any
    disables_hooks: bool | None

    @property
    def needing_trust(self) -> Json:
        parts = {
            "permissions.allow": self.rules["allow"],
            "hooks": self.hooks,
            "disableAllHooks": self.disables_hooks,
        }
        return {name: value for name, value in parts.items() if value and self.of_project}

    def untrusted(self) -> ClaudeFile:
        """Only what tightens."""
        if not self.of_project:
            return self
        return self._replace(rules=self.rules | {"allow": []}, hooks=None, disables_hooks=None)


def claude_home() -> Path:
    given = os.environ.get("CLAUDE_CONFIG_DIR", "").strip()
    return (Path(given).expanduser() if given else Path.home() / ".claude").resolve()


def read_claude_files(workspace: Workspace, warnings: list[str]) -> list[ClaudeFile]:
    """The user's first, then the project's from the most general to the most specific."""
    own = claude_home()
    paths = [own / "settings.json"]
    for folder in (workspace.root, workspace.cwd):
        paths += [folder / ".claude" / name for name in ("settings.json", "settings.local.json")]
    files = []
    for path in dict.fromkeys(paths):
        try:
            if table := read_lenient_json(path):
                files.append(_settings(path, path.parent != own, table, warnings))
        except UsageError as error:
            warnings.append(f"{error} None of its rules and hooks apply, not even its deny rules.")
    return files


def _settings(path: Path, of_project: bool, table: Json, warnings: list[str]) -> ClaudeFile:
    warnings += mistyped(path, (), table, ("permissions", "hooks", "disableAllHooks"), _usual)
    table = _lowered(table)
    for kind in filter(table.get, _LISTS):
        warnings.append(
            f'{place_of(path, (kind,))}: {kind} is ignored. Move it into "permissions".'
        )
    permissions = table.get("permissions") or {}
    if not isinstance(permissions, dict):
        fix = 'Write it like {"deny": ["Read(.env)"]}.'
        warnings.append(f"{place_of(path, ('permissions',))}: permissions is ignored. {fix}")
        permissions = {}
    warnings += mistyped(path, ("permissions",), permissions, _LISTS, _usual)
    given = {kind: _lowered(permissions).get(kind) or [] for kind in _LISTS}
    rules = {kind: value if isinstance(value, list) else [value] for kind, value in given.items()}
    disables = table.get("disableallhooks")
    disables = None if disables is None else str(disables).lower() == "true"
    return ClaudeFile(path, of_project, rules, table.get("hooks"), disables)


def _lowered(table: Json) -> Json:
    return merged([(_usual(key), value) for key, value in table.items()])


def _usual(key: str) -> str:
    return key.strip().lower()
