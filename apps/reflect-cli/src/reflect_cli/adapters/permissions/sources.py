"""Collects the rules of flags and settings files, each with its source."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from ...core.errors import UsageError
from ...core.messages import Json
from ...core.permissions.book import Listed, listed
from ...core.permissions.rules import KINDS, PATH_TOOLS, Kind
from ..config.claude import ClaudeFile
from ..config.file import place_of

_MAX_EXPLAINED, _MAX_NAMED = 3, 8


def from_flags(kind: Kind, texts: Iterable[str]) -> list[Listed]:
    return [listed(kind, text, f"--{kind}") for text in texts]


def from_config(path: Path, table: Json) -> Iterator[Listed]:
    """`table` has "allow", "ask" and "deny". A malformed rule is a `UsageError`."""
    for kind in KINDS:
        for text in table.get(kind, ()):
            try:
                yield listed(kind, text, str(path))
            except UsageError as error:
                raise UsageError(_with_line(error, path, kind, text)) from None


def from_claude(file: ClaudeFile, warnings: list[str]) -> list[Listed]:
    entries, unusable = [], []
    for kind in KINDS:
        for text in file.rules[kind]:
            try:
                if not isinstance(text, str):
                    shown = str(text)[:80]
                    raise UsageError(f"The rule {shown} in {file.path} is not text. Quote it.")
                entries += _anchored(listed(kind, text, str(file.path)), file)
            except UsageError as error:
                unusable.append((error, kind, str(text)))
    for fault, kind, text in unusable[:_MAX_EXPLAINED]:
        warnings.append(f"{_with_line(fault, file.path, kind, text)} It is skipped.")
    if more := [f"{kind} {text[:80]}" for _, kind, text in unusable[_MAX_EXPLAINED:]]:
        warnings.append(f"More rules in {file.path} that reflect cannot use: {some_of(more)}.")
    return entries


def _with_line(error: UsageError, path: Path, kind: Kind, text: str) -> str:
    return str(error).replace(str(path), f"{place_of(path, ('permissions', kind), text)},", 1)


def some_of(names: list[str]) -> str:
    more = len(names) - _MAX_NAMED
    return ", ".join(names[:_MAX_NAMED]) + (f" and {more} more" if more > 0 else "")


def _anchored(entry: Listed, file: ClaudeFile) -> list[Listed]:
    """In the user's own file, Claude Code reads `/x` as beside that file."""
    rule, pattern = entry.rule, entry.rule.pattern or ""
    if file.of_project or rule.tool not in PATH_TOOLS or pattern[:1] != "/" or pattern[:2] == "//":
        return [entry]
    beside = entry._replace(rule=rule._replace(pattern=f"/{file.path.parent.as_posix()}{pattern}"))
    return [beside] if entry.kind == "allow" else [beside, entry]
