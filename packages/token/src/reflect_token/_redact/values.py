"""Judges a value by its look: is it random, a word, an example, or a reference to something?"""

# ruff: noqa: SIM905 - word lists read better as text
import re
from itertools import pairwise

# For each letter, the letters that often follow it in English words and identifiers.
_FOLLOWERS = dict(
    zip(
        "abcdefghijklmnopqrstuvwxyz",
        """bcdfgiklmnprstuvwxy aeijlorsuy acehiklortuy abdeilorsu abcdefgilmnpqrstvwxy aefilortuy
        aeghilnorsu aeiortu abcdefglmnoprstvxz aeos aeis adefilostuy abeimopsu acdefgiknostuvy
        abcdfgiklmnoprstuvw adehiloprstuy u acdegikmnorstuvy acehiklopqstuwy acehiloprstuy
        abcdefgilmnprst aei aehinor eipt eimnops aei""".split(),
        strict=True,
    )
)
_EXAMPLE_PARTS = (
    *"""example sample placeholder changeme change_me change-me changeit changethis redacted
    dummy replace insert_ insert- your_ your- yourapi yourkey yourtoken yourpass yoursecret _here
    -here xxxxx ***** ..... •••• 00000000 not-a-real notreal""".split(),
)
_STOCK_WORDS = frozenset(
    """password passwd pass pwd secret token key api apikey my your the some a an test testing fake
    mock foo bar baz qux foobar user username admin root guest default none null nil true false
    yes no on off undefined empty string str required optional todo tbd fixme hidden masked value
    mypassword mypass mysecret mytoken testpass testpassword postgres mysql redis new old invalid
    wrong bad valid name access auth db client xxx xxxx abc unset unknown env here repo""".split()
)
# Words of sentences, of messages about a password and of code, which a passphrase seldom has.
_PROSE_WORDS = frozenset(
    """a an and are as at await be by can char characters chars else for from has if in is it least
    must new no not of on or should that the this to use used with yield your attempt attempts
    base64 bytes denied digits encoded encrypted error expired failed hash hashed incorrect invalid
    length max maximum md5 min minimum missing optional required sha1 sha256 string too utf-8
    utf8""".split()
)
_REFERENCE = (
    r"\$\{[\w{#!]|\$\([A-Za-z_./]+(?:[ )]|$)"
    r"|\{\{|\{%|#\{|%\(\w*\)|<%|\{[\w.\[\]'\"!:()]*\}|\[REDACTED"
    r"|^(?:\$(?:env:)?(?:[A-Z_][A-Z0-9_]*|[a-z_][A-Za-z_]*\d?|\d)(?:$|[/:.\[-])"
    r"|%\w+%$|%[sdrv]|<.*>\.?$|\[[\w -]*\]$|@\w+@$|__\w+__$|ENC[\[(]|!(?:vault|Ref|Sub|secret)"
    r"|\*[a-z]+(?:[_-][a-z]+)+$"  # a YAML alias
    r"|\$(?:2[aby]|argon2\w*|[156y]|apr1|pbkdf2[\w-]*)\$|(?:pbkdf2_)?sha\d+[$:-]"
    r"|[a-z][a-z0-9+]{1,15}://|arn:|urn:|~/|\.\.?/|[A-Z]:\\|/[a-z._-]{2,}(?:/|$))"
)


def is_random(value: str) -> bool:
    """Whether `value` looks generated: too many neighbouring characters that no word would have."""
    value = value[:200]
    if len(set(value)) < min(8, len(value) // 2) or _is_alphabet(value):
        return False
    if re.fullmatch(r"[0-9a-fA-F-]{20,}", value):
        return True
    if is_identifier(value):
        return False
    odd = pairs = 0.0
    for first, second in pairwise(value):
        if not (first.isalnum() and second.isalnum()):
            continue
        pairs += 1
        if first.isdigit() or second.isdigit():
            odd += 0.3 if first.isdigit() and second.isdigit() else 1
        elif first.islower() and second.isupper():
            odd += 0.7
        elif first.isascii():
            odd += second.lower() not in _FOLLOWERS[first.lower()]
    return odd >= 3.5 and odd >= 0.33 * pairs


def could_be_secret(value: str) -> bool:
    return not (is_example(value) or is_stock(value) or is_reference(value))


def is_mixed(value: str) -> bool:
    """Whether letters are mixed with digits or symbols, as people do to make a password."""
    return bool(re.search(r"[A-Za-z]", value) and re.search(r"[0-9!@#$%^&*+~]", value))


def is_phrase(value: str, *, among_prose: bool = True) -> bool:
    """Whether `value` is a password of several words, and no message, description or expression.

    With `among_prose`, as under a name that docstrings and translations use too, it takes more.
    """
    words = value.lower().split()
    if not 2 <= len(words) <= 8 or value.endswith(".") or not could_be_secret(value):
        return False
    if "pass" in value.lower() or not all(re.fullmatch(r"\w[\w!@#$%^&*+?'-]*", w) for w in words):
        return False
    if not among_prose:
        return True
    if is_prose(value) or not value.isascii():
        return False
    if re.search(r"[0-9@#$%^&*]", value):
        return is_mixed(value)
    return len(words) >= 4 and value.islower() and _STOCK_WORDS.isdisjoint(words)


def is_prose(value: str) -> bool:
    return not _PROSE_WORDS.isdisjoint(value.lower().split())


def is_example(value: str) -> bool:
    """Whether `value` says of itself that it is no real secret."""
    lowered = value[:200].lower()
    return any(part in lowered for part in _EXAMPLE_PARTS) or len(set(lowered)) <= 2


def is_stock(value: str) -> bool:
    """Whether `value` is made only of the words that docs and tests use for a secret."""
    words = re.split(
        r"[ _.:-]+|%20", re.sub(r"(?<!\d)[12]$", "", value[:200].lower()).strip("_.:;)- ")
    )
    return _STOCK_WORDS.issuperset(words)


def is_reference(value: str) -> bool:
    """Whether `value` points at a secret (a variable, template, path or hash) but is none."""
    return re.search(_REFERENCE, value[:200]) is not None or value.endswith(("...", "…"))


def is_identifier(value: str) -> bool:
    """Words with acronyms and numbers among them: `DHE-PSK-AES128-CCM`, `PKCS12PrivateKey`."""
    parts = re.split(r"[_.-]", value)
    if len(parts) >= 3 and all(
        re.fullmatch(r"(?:[a-z]{1,10}|[A-Z]{1,8})\d{0,4}", p) for p in parts
    ):
        return True
    words = (word.lower() for word in re.findall(r"[A-Z]?[a-z]{3,}", value))
    spoken = (word for word in words if all(b in _FOLLOWERS[a] for a, b in pairwise(word)))
    return sum(map(len, spoken)) >= max(9, 0.5 * len(value))


def _is_alphabet(value: str) -> bool:
    steps = sum(ord(second) - ord(first) == 1 for first, second in pairwise(value))
    return steps > 0.6 * len(value)
