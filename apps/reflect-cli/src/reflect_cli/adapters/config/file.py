"""Reads one config file, and names each fault with its line."""

from __future__ import annotations

import re
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from ...core.errors import UsageError
from ...core.messages import Json
from ...core.schema import Location, SchemaError, parse
from ..textfile import peek, read_text
from .settings import VERSION, Settings

_MAX_BYTES = 1_000_000
_MOST_KEY_PARTS = 100
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\."""
_LONG_KEY = rf"(?m)(?:^|[\[{{,])(?:{_KEY_PART}){{{_MOST_KEY_PARTS}}}"


def read_config(path: Path) -> Json:
    """The file's table, checked. Empty when there is no file."""
    text = read_text(path, limit=_MAX_BYTES)
    if not text:
        return {}
    import tomllib

    try:
        if text.count(".") > _MOST_KEY_PARTS and re.search(_LONG_KEY, text):
            raise RecursionError  # tomllib would take minutes and gigabytes over it
        table = _usual_spelling(tomllib.loads(text), Settings())
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}. {_hint(text, str(error))}") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply. Flatten its lists and tables.") from None
    if isinstance(version := table.get("version"), int) and version > VERSION:
        raise UsageError(f"{path} is for a newer reflect (version {version}). Upgrade reflect.")
    try:
        parse(Settings, table)
    except SchemaError as error:
        faults = [
            f"{path}, line {line_of(text, at)}: {'.'.join(map(str, at))} {what}"
            for at, what in error.problems[:5]
        ]
        raise UsageError("\n".join(faults)) from None
    return table


def place_of(path: Path, at: Location, value: str = "") -> str:
    """`PATH, line N`, for a fault that is found after the file was read."""
    return f"{path}, line {line_of(peek(path), at, value)}"


def line_of(text: str, at: Location, value: str = "") -> int:
    """Follows a key's path down the file, then to `value`, since tomllib keeps no positions."""
    position = 0
    for key in at:
        name = re.escape(str(key)).replace("_", "[_-]")
        pattern = re.compile(
            rf"""(?:^|[\[.{{,])[ \t]*["']?({name})["']?[ \t]*[=.\]]""", re.M | re.I
        )
        if isinstance(key, str) and (found := pattern.search(text, position)):
            position = found.end(1)
    if value and (found := re.compile(f"[\"']{re.escape(value)}[\"']").search(text, position)):
        position = found.start()
    return text.count("\n", 0, position) + 1


def _usual_spelling(table: Json, defaults: Any) -> Json:
    """Takes `Model` for `model`, `compact-at` for `compact_at`, and one text for a list of one."""
    known = {field.name: getattr(defaults, field.name) for field in fields(defaults)}
    usual: Json = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in known or (name != key and name in table):
            name = key
        elif is_dataclass(known[name]) and isinstance(value, dict):
            value = _usual_spelling(value, known[name])
        elif isinstance(known[name], tuple) and isinstance(value, str | dict):
            value = [value]
        usual[name] = value
    return usual


def _hint(text: str, error: str) -> str:
    found = re.search(r"line (\d+)", error)
    line = text.split("\n")[int(found[1]) - 1] if found else ""
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        return 'Use straight quotes (") there.'
    if odd := re.search(r"[^\S \t]|[\u200b-\u200f\ufeff]", line):
        return f"Retype that line: it has an invisible character, U+{ord(odd[0]):04X}."
    if line.startswith("```"):
        return "Remove the ``` lines around the settings."
    if "\\" in line:
        return "Put text that has backslashes in 'single quotes'."
    if "overwrite" in error or "twice" in error:
        return "Set each key and table only once."
    return 'Write each setting as name = "value".'
