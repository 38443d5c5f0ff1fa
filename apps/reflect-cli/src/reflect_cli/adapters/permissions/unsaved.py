"""Lists what snapshots leave out, by the same ignore rules as they use."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from ..files.ignore import Rules, outer_rules
from ..textfile import peek

_MAX_FOLDERS = 20_000


def unsaved(root: Path, path: Path, names: Sequence[str], largest: float) -> Iterator[Path]:
    """At or under `path`. With `names`, only what has one of them or is in a folder that has."""
    rules, prefix, ignored, place = Rules(), "", False, root
    for part in path.relative_to(root).parts:
        rules = _rules_in(place, prefix, rules)
        place /= part
        ignored = ignored or rules.ignores(prefix, part, _is_folder(place))
        prefix += f"{part}/"
    waiting, listed = [(path, prefix, rules, ignored, not names)], 0
    while waiting and listed < _MAX_FOLDERS:
        place, prefix, rules, ignored, chosen = waiting.pop()
        chosen = chosen or _is_named(place.name, names)
        if not _is_folder(place):
            if chosen and (ignored or _size(place) > largest):
                yield place
        elif chosen and ignored:
            yield place
        else:
            listed += 1
            rules = rules if ignored else _rules_in(place, prefix, rules)
            with suppress(OSError), os.scandir(place) as entries:
                for entry in entries:
                    name, is_folder = entry.name, entry.is_dir(follow_symlinks=False)
                    if chosen or is_folder or _is_named(name, names):
                        hidden = ignored or rules.ignores(prefix, name, is_folder)
                        waiting.append((place / name, f"{prefix}{name}/", rules, hidden, chosen))


def _rules_in(folder: Path, prefix: str, above: Rules) -> Rules:
    if not prefix or os.path.lexists(folder / ".git"):
        above = Rules().extended(prefix, outer_rules(folder))
    return above.extended(prefix, peek(folder / ".gitignore"))


def _is_named(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _size(path: Path) -> int:
    try:
        return path.lstat().st_size
    except OSError:
        return 0
