"""Making text fit to leave the machine, and the server's text fit to show."""

import re
from collections.abc import Callable

Redact = Callable[[str], str]
MASK = "[REDACTED]"
SECRET_NAME = r"(?i:passw(?:or)?d|passphrase|secret|token|(?:api|access|private|secret)[_-]?key)"

# A safety net for hosts that bring no redactor. Group 1 is context to keep.
_SECRETS = (
    r"()-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\Z)",
    r"()\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|hf_|npm_|pypi-|AIza)"
    r"[\w-]{16,}",
    r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"(://[^\s/:@]{0,99}:)[^\s/@]+(?=@)",
    r"(\b(?:Bearer|Basic) )(?=[\w.~+/-]{0,40}[\d=])[\w.~+/=-]{12,}",
    rf"""({SECRET_NAME}["']? ?[=:] ?)(?:"[^"\n]{{6,}}"|'[^'\n]{{6,}}'|[^\s"']{{6,}})""",
)
# Far more than is kept, so that the first cut cannot halve a secret that the second would keep.
_REDACTED_SPAN = 100_000


def mask_common_secrets(text: str) -> str:
    for pattern in _SECRETS:
        text = re.sub(pattern, rf"\1{MASK}", text)
    return text


def valid(text: str) -> str:
    """A lone surrogate makes the server answer 500, for ever."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "")


def cut(text: str, limit: int) -> str:
    """Keep the head and the tail, as the server's extractor does."""
    if len(text) <= limit:
        return text
    marker = " [… cut …] "
    half = (limit - len(marker)) // 2
    return text[:half] + marker + text[-half:]


def outgoing(text: str, limit: int, redact: Redact) -> str:
    return cut(redact(valid(cut(text, _REDACTED_SPAN))), limit) if text else ""


def one_line(text: str, limit: int) -> str:
    """Someone else's text, unable to start a line, move a cursor or hide characters."""
    words = " ".join(text[: limit * 8].split())
    shown = "".join(filter(str.isprintable, words))
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"
