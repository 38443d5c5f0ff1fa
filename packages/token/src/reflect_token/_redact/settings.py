"""Finds a secret that fills the rest of its line or field, as values do in configuration files.

Elsewhere an unquoted value ends at a blank, a quote or the next field. In an env file, YAML, INI,
XML or a connection string, those may be part of it.
"""

import re

from .values import could_be_secret, is_mixed, is_phrase, is_prose, is_random

# Before a name that starts its line: indentation, and what grep, a diff or a pager puts there.
_MARGIN = r"\ufeff?(?:[^\s:]+:)?[\s\d:+>#-]*(?:export )?"
_LINE = r"[^\r\n]{4,512}+(?![^\r\n])"
_ELEMENT = r"[^<\r\n]{4,200}+(?=</)"
_FIELD = r"""[^;"'\r\n]{4,200}+"""
# `NAME=value program arguments` is a shell command, and its value ends at the first blank. It shows
# by shell syntax, a path, a target such as `main:app`, a usual subcommand, or a well-known program.
_COMMAND = (
    r"\s(?:[-./~$\\<>|&(]|\w+=|\S+\.(?:sh|py|js|ts|rb|jar)\b|[a-z][\w.-]*+[/:][a-z]"
    r"|[a-z][\w-]*+ (?:apply|build|check|console|deploy|dev|exec|init|install|migrate|plan|push"
    r"|run|serve|server|start|sync|test|up|upgrade|verify|worker)(?:\s|$)"
    r"|(?:bash|bundle|cargo|curl|docker|git|go|java|make|mysql\w*|node|np[mx]|pg_\w+|php|pnpm|psql"
    r"|pytest|python3?|rails|rake|restic|sh|sshpass|sudo|uv|yarn)(?:\s|$))|;\s"
)
_EXPRESSION = r"[A-Z_]+|0x[0-9A-Fa-f]{1,16}|[\w.]*[(\[].*[)\]]|[a-z_]+(?:\.\w+)+"
_CONDITIONAL = r"(?:None|[\w.]++[(\[].*[)\]]|\w++(?:\.\w++)++) (?:or|and|if) "


def whole_value(
    text: str, start: int, name: str, lead: str, separator: str, *, password: bool
) -> tuple[int, int] | None:
    """The span of the secret at `start`, which follows `lead`, `name` and `separator`, or None."""
    if separator == ">" or (separator == "=" and lead.endswith(";")):
        match = re.compile(_ELEMENT if separator == ">" else _FIELD).match(text, start)
        return match.span() if password and match and is_phrase(match[0]) else None
    variable = separator == "=" and (name.isupper() or "." in name)
    if not (variable or (password and separator.strip(" \t") in (":", "="))):
        return None
    if not re.fullmatch(_MARGIN, lead.rpartition("\n")[2]):
        return None
    if not (line := re.compile(_LINE).match(text, start)):
        return None
    value = line[0].partition(" #")[0].rstrip()
    if variable and password and re.fullmatch(r""""[^"]{4,}"|'[^']{4,}'""", value):
        return (start + 1, start + len(value) - 1) if _is_password(value[1:-1]) else None
    if variable:
        secret = _is_variable_secret(value, password)
    else:
        secret = is_phrase(value, among_prose=not name.isupper() or "=" in separator)
    return (start, start + len(value)) if secret else None


def _is_variable_secret(value: str, password: bool) -> bool:
    """Whether all of this, the rest of a line after `NAME=`, is one secret."""
    # These show that the line is code, or part of a string or a page.
    if len(value) < 4 or re.search(r"""^[\s"'`]|["'`,;\\]$|\\[nr]|</|\x1b""", value):
        return False
    if re.fullmatch(_EXPRESSION, value) or re.match(_CONDITIONAL, value) or _has_a_tail(value):
        return False
    if password:
        return _is_password(value)
    return len(value) >= 16 and " " not in value and is_random(value) and could_be_secret(value)


def _has_a_tail(value: str) -> bool:
    """Whether a command or a remark follows the value."""
    first, _, rest = value.partition(" ")
    if re.search(_COMMAND, value):
        return True
    if not re.fullmatch(r"[a-z][a-z_ .,-]*", rest):
        return False
    # Nobody adds plain words to a generated password, or a sentence to a made-up one.
    return is_random(first) or (len(first) >= 6 and is_mixed(first) and is_prose(rest))


def _is_password(value: str) -> bool:
    return could_be_secret(value) and (is_mixed(value) or "pass" not in value.lower())
