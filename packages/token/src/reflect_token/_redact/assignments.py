"""Finds secrets by the name beside them: in env files, YAML, JSON, XML, code, flags and prose."""

import re
from collections.abc import Iterator
from functools import cache

from .names import MAYBE, PASSWORD, classify, kind_for
from .placeholders import OPENING
from .settings import whole_value
from .values import could_be_secret, is_mixed, is_phrase, is_random

_QUOTE = r"""\\{0,3}["'`]"""
_BLANK = r"[ \t]{0,40}+"
_BREAK = r"\r?\n[ \t+-]{0,60}+"
# What may stand between a name and its value.
_SEPARATOR = (
    # A name and value pair, as in Kubernetes, ECS, Terraform and .NET settings.
    rf"""(?:(?:["']?,?(?:{_BREAK}|[ ])|["'],|["']:?[ ]?\{{(?:{_BREAK}|[ ])?)"""
    rf"""["']?(?:value|default)["']?{_BLANK}[:=]{_BLANK}"""
    # A declaration with a type.
    rf"""|(?::[ ]?|[ ])[&\w\[\]|.' ]{{2,30}}?[ ]=[ ](?=[bru]?["'`])"""
    # An assignment, whose value may start on the next line.
    rf"|(?:{_QUOTE}|\*\*)?\]?{_BLANK}(?:=>|[:?]?=(?!=)|:(?!:)(?:\*\* )?){_BLANK}"
    rf"""(?:[|>]-?{_BREAK}|\(?{_BREAK}(?=["']|[\w+/=-]{{20,200}}+(?:[\r\n]|$))"""
    r"""|(?:\w{1,20}\(|\[)(?=["']))?"""
    # A fallback for a variable that is not set.
    r"""|(?:["'][)\]])?[ ]?(?:\|\||\?[?:]|or)[ ]?(?=["'])"""
    # Two arguments, one argument, or an element.
    rf"""|["'],[ ]?(?=["'])|\((?=["'])|>"""
    # A flag, a directive or a sentence.
    rf"|(?:[ ]is:?)?[ \t]{{1,40}}+)"
)
# Run on lower-case text straight after a keyword, it rejects most code without a Python call.
_AFTER_KEYWORD = (
    rf"[\w-]{{0,32}}+{_SEPARATOR}"
    rf"(?:[bru@]?{_QUOTE}[^\n]{{4}}"
    r"""|(?<![ \t])[^\s"',)]{4}|(?<=[:=] )[^\s"',]{6}|[a-z_.]{0,40}+[^\sa-z_.,:;()\[\]"'`]"""
    r"""|[a-z]{16}|(?<=word )\S{6})"""
)
# A passphrase may start with a word too short to pass for a value.
_AFTER_PASSWORD = rf"{_AFTER_KEYWORD}|\w{{0,16}}+[ ]?[:=>][ ]?\w{{1,5}}[ '][\w#]"
# Part of every name that `classify` accepts, and what must follow it.
KEYWORDS = {
    **dict.fromkeys(("key", "token", "secret", "auth", "cred", "_pat"), _AFTER_KEYWORD),
    **dict.fromkeys(("pass", "pw", "psk"), _AFTER_PASSWORD),
}
_NAME_CHARS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_SCHEMES = r"(?i:(?:bearer|basic|token|bot|apikey|key) )?"
_QUOTED = (
    rf"""[bru@]?(?:\\+"{_SCHEMES}([^"\\\r\n]{{4,8192}}+)\\+\""""
    rf"""|"{{1,3}}{_SCHEMES}((?:[^"\\\r\n]|\\.){{4,8192}}+)\""""
    rf"""|'{{1,3}}{_SCHEMES}((?:[^'\r\n]|''(?=\w)){{4,8192}}+)'|`([^`\r\n]{{4,8192}}+)`)"""
)
# A bare value ends at a blank, a quote, a closing tag, an escaped newline or the next field.
_BARE = (
    rf"""["']?{_SCHEMES}((?:[^\s"'`<&;,\\\x00-\x1f]++|<(?!/)|\\(?![nr"])"""
    r"""|[&;,](?![\w .-]{1,32}=|amp;|[\s"']|$)){1,64}+)"""
)
_LONGEST = 8192
# A bare value is judged by its start, so that a long run of near misses is not read over and over.
_LONGEST_JUDGED = 256
# So many `name=` in one word are a row of fields, and only the first belongs to this name.
_FIELDS = r"(?:[^=]{1,48}+=(?=[^=])){5}"
_NAME_END = rf"(?a)([\w-]{{1,40}}+)((?i:{_SEPARATOR}))"

# On first use, since few texts need these, and without `re`'s slower look-up on each later one.
_compile = cache(re.compile)


def find_assigned(text: str, at: int) -> Iterator[tuple[int, int, str]]:
    """Yield the span and kind of the secret assigned to the name that has a keyword at `at`."""
    before = text[max(0, at - 64) : at].replace("\r", "\n")
    lead = before.rstrip(_NAME_CHARS)
    rest = text[at : at + 40]
    name = before[len(lead) :] + rest[: len(rest) - len(rest.lstrip(_NAME_CHARS))]
    strength = classify(name) or _classify_by_context(name, lead)
    if strength is None or lead.endswith(OPENING):  # a placeholder's kind is no name
        return
    if not (head := _compile(_NAME_END).match(text, at)):
        return
    separator = head[2]
    if _is_no_assignment(name, lead, separator):
        return
    if not separator.strip() and strength == PASSWORD and not _is_spoken_password(name, lead):
        strength = MAYBE
    start = head.end()
    span = whole_value(text, start, name, lead, separator, password=strength == PASSWORD)
    span = span or _single_value(text, start, name, lead, separator, strength)
    # "pass" is also a verdict and a keyword, so it takes a value that looks like a password.
    if span and (name.lower() != "pass" or is_mixed(text[slice(*span)])):
        yield *span, kind_for(name, strength)


def _single_value(
    text: str, start: int, name: str, lead: str, separator: str, strength: str
) -> tuple[int, int] | None:
    """The span of the quoted string or the bare word at `start`, if it is a secret."""
    if _opens_no_string(text, start, lead, separator):
        return None
    if match := _compile(_QUOTED).match(text, start):
        start, end = match.span(match.lastindex or 0)
        last = text.startswith(")", match.end())
        if _is_quoted_secret(name, separator, text[start:end], strength, last):
            return start, end
    elif match := _compile(_BARE).match(text, start, start + _LONGEST_JUDGED):
        value, end = match[1], match.end()
        if end == match.endpos and _compile(_FIELDS).match(value):
            value = value.partition("=")[0]
        after = "" if end == match.endpos else text[end : end + 2]
        setting = _is_setting(name, lead, separator, after)
        if _is_bare_secret(name, separator, _trim(value, setting), strength, setting):
            match = _compile(_BARE).match(text, start, start + _LONGEST) or match
            return match.start(1), match.start(1) + len(_trim(match[1], setting))
    return None


def _opens_no_string(text: str, start: int, lead: str, separator: str) -> bool:
    """Whether a quote at `start` is an empty string, or ends a label, as in `ask("Password:")`."""
    if not (match := _compile(r"""(["'])(\1?)[ ]?[,;)\]}+]""").match(text, start)):
        return False
    label = rf"[(\[{{,:=+] ?{match[1]}(?:\w[\w ]*)?\Z"
    return bool(match[2] or (match[1] not in separator and _compile(label).search(lead)))


def _is_quoted_secret(name: str, separator: str, value: str, strength: str, last: bool) -> bool:
    if separator.endswith(("(", ",", ", ")) and not is_random(value):
        # A word in a list or among arguments is more likely the name of a field or a service.
        if not last or "pass" in value.lower():
            return False
        return is_secret_literal(value, strength, loose=True)
    loose = "=" not in separator and ":" not in separator and not name.startswith("--")
    if is_secret_literal(value, strength, loose=loose):
        return True
    return not loose and _is_chosen(name, separator, value, strength)


def is_secret_literal(value: str, strength: str, *, loose: bool = False) -> bool:
    """Whether a string that is surely a literal, under a name of this strength, is a secret."""
    if len(value) < 6 or not could_be_secret(value):
        return False
    if strength != PASSWORD:
        return _is_key(value, strength)
    if " " in value:
        symbols = value.count(" ") <= 2 and re.search(r"[A-Za-z][0-9@#$^&*]", value) is not None
        return not loose and (symbols or is_phrase(value))
    if re.fullmatch(r"\d+(?:\.\d+){2,}", value):  # a version or an object identifier
        return False
    if is_mixed(value) or is_random(value):
        return True
    # A plain word could be a label, a field's name or a translation.
    lowered = value.lower()
    wordy = "pass" in lowered or "pwd" in lowered or value.istitle() or value.isupper()
    return not loose and not wordy and len(value) >= 8 and value.isascii()


def _is_chosen(name: str, separator: str, value: str, strength: str) -> bool:
    """Whether `value` is a secret that a person made up, and so need not look random."""
    if strength == MAYBE or len(value) < 6 or not could_be_secret(value):
        return False
    if name.isupper() and separator == "=":  # an env file, where a miss costs most
        return is_mixed(value) or (len(value) >= 12 and not value.isupper())
    named = name.isupper() or "secret" in name.lower()
    plain = re.fullmatch(r"[\w!@#$%^&*+-]{10,}", value) is not None
    return named and plain and not value.isupper() and is_mixed(value)


def _classify_by_context(name: str, lead: str) -> str | None:
    """For names that mean a credential only in some places, such as "key" after "API" or "?"."""
    if name in ("pass", "PASS") or (name == "PWD" and lead.endswith(";")):
        return PASSWORD
    if name.lower() != "key":
        return None
    words = lead.split()
    return MAYBE if lead.endswith(("?", "&")) else classify(f"{words[-1]} key") if words else None


def _is_no_assignment(name: str, lead: str, separator: str) -> bool:
    """An empty value, a verdict, a ">" that closes no tag, an AWS ARN, or "Vendor::ApiKey"."""
    if separator.startswith(("=\n", "=\r")):  # an empty value in an env file, then the next line
        return True
    if name in ("pass", "PASS"):  # test runners print "PASS: name"
        return separator.strip("\"' ") not in (("=",) if name.isupper() else ("=", ":", "=>"))
    if separator == ">":
        return not lead.endswith(("<", ":"))
    if separator == ":" and "arn:" in lead[-64:].rpartition(" ")[2]:
        return True
    return lead.endswith("::") and separator[0] in "\"'"


def _is_spoken_password(name: str, lead: str) -> bool:
    """Whether a password may follow this name after a mere space: a flag, a directive or prose."""
    plain = name.lower() in (
        "password",
        "passphrase",
        "requirepass",
        "storepassword",
        "keypassword",
    )
    return plain or name.startswith("-") or lead.endswith(("ENV ", "ARG ", "define ", "set "))


def _is_setting(name: str, lead: str, separator: str, after: str) -> bool:
    """Whether a bare value here is a literal, as in env files and YAML, and not an expression."""
    if name.startswith("--"):
        return separator == "="
    if separator == ">":
        return after == "</"
    if after[:1] == ",":
        return False
    if separator == "=" and (name.isupper() or lead.endswith((";", "?", "&"))):
        return True
    margin = lead.rpartition("\n")[2].strip(" \t+>#\ufeff0123456789:")
    ends_line = after[:1] in ("", "\r", "\n") or after == " #"
    if "value" in separator.lower():
        return ends_line
    if "\n" in separator and not re.search("[|>]", separator):
        return False
    return ends_line and margin in ("", "-") and separator.strip() != "" and separator != " = "


def _trim(value: str, setting: bool) -> str:
    """Drop the punctuation of the sentence or call around a bare value."""
    if setting or value.endswith("..."):
        return value
    value = value.rstrip(".:")
    for opening, closing in ("()", "[]", "{}", "()", "<>"):
        if opening not in value:
            value = value.rstrip(closing)
    return value


def _is_bare_secret(name: str, separator: str, value: str, strength: str, setting: bool) -> bool:
    if len(value) < (4 if setting and strength == PASSWORD else 6):
        return False
    if (separator == ">" and not setting) or _is_code(value, setting) or not could_be_secret(value):
        return False
    if setting and _is_chosen(name, separator, value, strength):
        return True
    if strength != PASSWORD:
        spoken = separator.strip() in ("", "is", "is:")
        chosen = setting and strength != MAYBE and len(value) >= 12 and is_mixed(value)
        return chosen or _is_key(value, MAYBE if spoken else strength)
    if not setting:
        return (is_mixed(value) and len(value) >= 7) or is_random(value)
    plain = "pass" not in value.lower() and not value.isupper() and value[0].isalnum()
    typed = ":" in separator and (len(value) < 8 or value[0].isupper())
    return is_mixed(value) or is_random(value) or (plain and not typed)


def _is_code(value: str, setting: bool) -> bool:
    """Whether a bare value is an expression: a call, an attribute, a constant or a number."""
    value = value[:200].replace("&.", ".")  # Ruby's safe navigation
    if re.fullmatch(r"-?0x[0-9A-Fa-f]{1,16}[UL]*|(?:@|!!)[a-z]+(?:_[a-z]+|[A-Z][a-z]+)+", value):
        return True
    if not setting and re.search(r"^[^\w+/#%@$-]|[(\[{\\,]", value):
        return True
    if not setting and re.fullmatch(r"[a-z_]{3,}(?:\.\w{1,30})+", value):
        return True
    call = re.match(r"[&*!@(\[{-]{0,2}[A-Za-z_]\w*(?:(?:\??\.|::|->)\w+)*[(\[<]", value)
    if call and (not is_random(call[0]) if len(call[0]) > 9 else value[-1] in ")]>([{"):
        return True
    if not re.fullmatch(r"[&*!$@]?[A-Za-z_]\w*+(?:(?:\??\.|::|->)\w++)*+[!?]?", value):
        return False
    if not re.search(r"[_.:>]", value):
        return False
    if setting and is_mixed(value) and "." not in value:
        return False
    constant = value.isupper() and value.count("_") >= 2
    return constant or not is_random(value)


def _is_key(value: str, strength: str) -> bool:
    if " " in value or not value.isascii():
        return False
    if strength == MAYBE:
        return len(value) >= 16 and is_random(value) and not re.search(r"[(\[{\\]", value)
    return len(value) >= 10 and is_random(value)
