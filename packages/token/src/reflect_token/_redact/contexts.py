"""Finds secrets by the syntax around them: URLs, headers, commands and private key blocks."""

import re
from collections.abc import Iterator

from .values import could_be_secret, is_example, is_random

Spans = Iterator[tuple[int, int, str]]

LONGEST_KEY_BLOCK = 32_768
KEY_OPENING = r"(?:BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+)"
# One line of a key's body, after whatever a diff, a pager, grep or a string literal puts before it.
_KEY_LINE = (
    r"""(?:[^\r\n]{0,200}[ \t:"'>|#-])?([A-Za-z0-9+/=]+)"""
    r"""(?:\\+[rn]){0,2}(?:-----END[^\r\n]*|["'`,;+)\\ \t$]*)"""
)
_KEY_HEADER = r"(?:Proc-Type|DEK-Info|Version|Comment): "

_WORD = r"""["']?([^\s"'`]{4,512}+)"""
_OPTIONS = r"[^\r\n|;]{0,200}?(?<= )"
_USER = r"""(?:-u ?|--user[ =])["']?"""
# `("user", "password")`, where the second is no plain word.
_CALL = r"""\(["'][^"'\r\n]{1,64}["'], ?["']((?![a-zA-Z_]+["'])[^"'\s]{6,128})["']\)"""
# A header ends where the next one starts, so that a line of many is read only once.
_COOKIES = r"""\w+["']?: ?["']?((?:(?!(?i:cookie): ?[\w.-]++=)[^\r\n"']){1,4096}+)"""
# Secrets known by their place in a command, a call or a file: kind, a literal (in any letter case),
# and a pattern for what follows it, whose one group is the secret. Any kind but a password must
# also look random.
PLACES: tuple[tuple[str, str, str], ...] = (
    ("password", "curl ", rf"""[^\r\n]{{0,400}}?(?<= ){_USER}[^\s:"']{{0,99}}:{_WORD}"""),
    ("secret", "curl ", rf"""[^\r\n]{{0,400}}?(?<= ){_USER}([\w-]{{16,200}}):(?![^\s"'])"""),
    ("password", "  -u ", rf"""["']?[A-Za-z][\w.@-]{{0,64}}:(?![a-z-]+(?:\s|$)){_WORD}"""),
    ("password", "mysql", rf"\w{{0,8}} {_OPTIONS}(?-i:-p){_WORD}"),
    ("password", "mongo", rf"(?:sh|dump|restore|import|export) {_OPTIONS}-p {_WORD}"),
    ("password", "sqlcmd ", rf"{_OPTIONS}(?-i:-P) ?{_WORD}"),
    ("password", "redis-cli ", rf"{_OPTIONS}-a {_WORD}"),
    ("password", "sshpass ", rf"-p ?{_WORD}"),
    ("password", "login ", rf"(?=\S* ?-){_OPTIONS}-p {_WORD}"),
    ("password", " pass:", r"""([^\s"'`]{4,512}+)"""),  # openssl
    ("password", "convertto-securestring ", rf"""(?:-string )?(?=["']){_WORD}"""),
    ("password", "identified by ", rf"""(?=["'])(?!.[a-z]+["'][ .,]){_WORD}"""),
    ("password", "jdbc:oracle:thin:", r"\w{1,64}/([^\s@]{4,128})@"),
    ("password", ":5432:", r"[\w*-]{1,64}:[\w*.@-]{1,64}:(\S{4,128}+)(?![^\r\n])"),  # .pgpass
    ("password", "auth", f"(?: ?= ?)?{_CALL}"),
    ("password", ".login", _CALL),
    ("password", "mnemonic", r"""["']? ?[:=] ?["']?((?:[a-z]{3,8} ){11,23}[a-z]{3,8})\b(?! \w)"""),
    (
        "secret",
        "authorization",
        r"""["']?: ?["']?[a-z][\w-]{1,24} ([\w.~+/-]{16,8192}+=*+)(?![\w"]\w)""",
    ),
    ("session-cookie", "_gitlab_session=", "([0-9a-z]{32})"),
    ("private-key", '"d":', r' ?"([\w-]{42,2048})"'),  # a JSON Web Key
)


def find_url_password(text: str, at: int) -> Spans:
    # The password runs to the last "@", since people leave that sign unescaped within one.
    match = re.compile(
        r"""://([^\s:/?#"'<>\[\]]{0,256}+(?=:)|[\w.~%-]{20,256}+)(?::(?!\d{1,5}[/?,])([^\s"`]{3,512}?))?"""
        r"""@(?=[\w\[${%/-])(?![^\s/@"',]{0,64}@)"""
    ).match(text, at)
    if not match:
        return
    user, password = match.groups()
    if password and password != "x-oauth-basic":
        if "://" not in password and could_be_secret(password):
            yield *match.span(2), "url-password"
    elif len(user) >= 20 and is_random(user) and could_be_secret(user):
        yield *match.span(1), "url-token"


def find_authorization(text: str, at: int) -> Spans:
    match = re.compile(r"(\w+)[ \t]+([\w.~+/=|:-]{8,8192}+)", re.ASCII).match(text, at)
    if not match or not could_be_secret(value := match[2].rstrip(".:")):
        return
    start = match.start(2)
    if match[1].lower() == "basic":
        if _is_basic_credential(value):
            yield start, start + len(value), "basic-auth"
    elif len(value) >= 12 and is_random(value):
        yield start, start + len(value), "bearer-token"


def find_cookies(text: str, at: int) -> Spans:
    header = re.compile(_COOKIES).match(text, at)
    if not header:
        return
    for pair in re.compile(r"(?<![\w.-])([\w.-]++)=([^\s;]{16,})").finditer(text, *header.span(1)):
        session = re.search("sess|sid|auth|token|jwt|login|remember", pair[1].lower())
        if session and is_random(pair[2]) and could_be_secret(pair[2]):
            yield *pair.span(2), "session-cookie"


def find_url_signature(text: str, at: int) -> Spans:
    """A signed URL grants access to whoever holds it."""
    match = re.compile(r"\w+=([\w%+/=-]{30,1024}+)", re.ASCII).match(text, at)
    in_query = re.search(r"[?&;](?:X-\w{3,4}-)?\Z", text[max(0, at - 8) : at])
    if match and in_query and is_random(match[1]) and could_be_secret(match[1]):
        yield *match.span(1), "url-signature"


def find_placed(kind: str, literal: str, pattern: str, text: str, at: int) -> Spans:
    """For a row of `PLACES`."""
    match = re.compile(pattern, re.IGNORECASE).match(text, at + len(literal))
    if match and could_be_secret(match[1]) and (kind == "password" or is_random(match[1])):
        yield *match.span(1), kind


def find_go_password(text: str, at: int) -> Spans:
    """Go's MySQL driver takes `user:password@tcp(host)/database`."""
    match = re.compile(r"""\w:(?!//)([^\s"'`:]{4,128})\Z""").search(text, max(0, at - 130), at)
    if match and could_be_secret(match[1]):
        yield *match.span(1), "url-password"


def find_aws_secret(text: str, at: int) -> Spans:
    """An AWS secret key has no prefix, but in the console's CSV it follows its key id."""
    match = re.compile(r"""\w{20}["',:;| \t]{1,8}([A-Za-z0-9+/]{40})(?![\w+/])""").match(text, at)
    if match and is_random(match[1]) and not is_example(match[1]):
        yield *match.span(1), "aws-key"


def find_private_key(text: str, at: int) -> Spans:
    """Yield a span for each line of the body. The block need not be closed: `head` cuts keys."""
    opening = re.compile(KEY_OPENING).match(text, at)
    if not opening:
        return
    limit = at + LONGEST_KEY_BLOCK
    # The whole key on one line, its newlines escaped or turned into spaces.
    inline = re.compile(
        r"(?:\\+[rn]|[ \t]|(?:Proc-Type|DEK-Info): [\w,-]+){0,12}+"
        r"([A-Za-z0-9+/]{20}(?:(?:\\+[rn]| ){0,4}+(?:[A-Za-z0-9+/=]|\\/)++)*+)"
    ).match(text, opening.end(), limit)
    if inline and not is_example(inline[1][:64]):
        yield *inline.span(1), "private-key"
    lines = re.compile(r"[\r\n]+([^\r\n]*)")
    first, *others = re.split(r"[\r\n]", text[at : at + 200], maxsplit=1)
    if others and "-----END" not in first and not inline:
        yield from _key_lines(lines.finditer(text, opening.end(), limit))


def _key_lines(lines: Iterator[re.Match[str]]) -> Spans:
    previous, skipped = None, 0
    for line in lines:
        body = re.fullmatch(_KEY_LINE, line[1]) if len(line[1]) < 8192 else None
        if body and (len(body[1]) >= 20 or (previous and _ends_key(body, previous))):
            previous = body
            # A diff's "+" is also a base64 character, but makes the length one too many.
            start = body.start(1) + (body[1][0] == "+" and len(body[1]) % 4 == 1)
            yield line.start(1) + start, line.start(1) + body.end(1), "private-key"
            if "-----END" in line[1]:
                return
        elif previous or skipped > 4:
            return
        elif re.search(_KEY_HEADER, line[1]) or not re.search("[A-Za-z]{2}[^:]*$", line[1][-200:]):
            skipped += 1
        else:
            return


def _ends_key(body: re.Match[str], previous: re.Match[str]) -> bool:
    """Only a key's last line, and PGP's checksum after it, are short; they keep its margin."""
    margins = {re.sub(r"[\d\s]", "", line.string[: line.start(1)]) for line in (body, previous)}
    checksum = re.fullmatch(r"\+?=.{4}", body[1]) is not None
    return len(margins) == 1 and (len(previous[1]) >= 20 or checksum)


def _is_basic_credential(value: str) -> bool:
    import binascii

    try:
        decoded = binascii.a2b_base64(value + "==").decode()
    except ValueError:
        return len(value) >= 20 and is_random(value)
    return decoded.isprintable() and ":" in decoded
