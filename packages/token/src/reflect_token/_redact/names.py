"""Judges a variable, field or header by its name: would its value be a secret?"""

# ruff: noqa: SIM905 - word lists read better as text
import re
from functools import lru_cache

from .._errors import require_text
from .formats import NAMED_VENDORS

PASSWORD = "password"  # any literal is suspect, even a word
SECRET = "secret"  # surely a credential, unless the value is a name or an example
MAYBE = "maybe"  # a credential only if the value is long and random

_PASSWORDS = frozenset("pass pwd pw passcode psk".split())
_PASSWORD_ENDINGS = ("password", "passwd", "passphrase", "dbpass", "storepass", "keypass")
_SECRET_ENDINGS = ("secret", "token", "apikey", "secretkey", "accesskey", "privatekey", "authkey")
_OTHER_SECRETS = frozenset("auth credential credentials creds pat authorization".split())
_SECRET_KEYS = frozenset(
    """api secret access private priv auth signing encryption master app account license client
    service subscription admin session shared hmac aes jwt consumer application deploy webhook
    role crypto preshared""".split()
)
# Words that turn "key" or "token" into something that is no credential.
_HARMLESS = frozenset(
    """public pub publishable primary foreign sort partition cache idempotency object s3 row index
    page next prev previous continuation pagination sync cancel cancellation cursor change hash
    lookup translation gpg host site registry project dedup unique routing kms marker last start
    end bos eos pad unk mask sep cls max min num is has use no skip show first second update
    request""".split()
)
# Endings that leave a name meaning the secret itself: API_KEY_2, SECRET_KEY_BASE.
_VARIANTS = frozenset(
    """prod production dev development staging stage test live local old new backup primary
    secondary value val str string b64 base64 hex base plain raw data v""".split()
)
# Endings that make it a fact about a secret: PASSWORD_FILE, TOKEN_URL.
_ABOUT = frozenset(
    """id ids name names file path dir url uri endpoint type kind hash digest sha checksum
    fingerprint thumbprint arn ref length len size count limit env var header prefix suffix field
    label pattern regex format version ttl expiry timeout sock socket address provider method mode
    md uuid guid etag chars alphabet algorithm at date time used""".split()
)


def is_secret_name(name: str) -> bool:
    """Whether an environment variable, field or header of this name is likely to hold a secret.

    True for `OPENAI_API_KEY`, `PGPASSWORD` and `clientSecret`; false for `PWD`, `SSH_AUTH_SOCK`,
    `MAX_TOKENS` and `TOKEN_URL`. `DATABASE_URL` is false: `redact` finds a password within it.
    """
    require_text(name)
    strength, words = classify(name), _words(name)
    if strength != MAYBE or not name.isupper():
        return strength in (PASSWORD, SECRET)
    return any(word in ("key", "keys") or _strength(word, []) == SECRET for word in words[-2:])


@lru_cache(maxsize=4096)
def classify(name: str) -> str | None:
    """Return PASSWORD, SECRET, MAYBE or None."""
    words = _words(name)
    while len(words) > 1 and words[-1] in _VARIANTS:
        words.pop()
    if not words or words[-1] in _ABOUT or name in ("PWD", "OLDPWD", "PASS", "pass", "Pass"):
        return None
    if strength := _strength(words[-1], words[:-1]):
        return strength
    if words[-1] == "key":
        qualified = len(words) > 1 or name.isupper()
        return MAYBE if qualified and _HARMLESS.isdisjoint(words) else None
    inner = (_strength(word.removesuffix("s"), words[:at]) for at, word in enumerate(words))
    return MAYBE if any(inner) else None


def kind_for(name: str, strength: str) -> str:
    """The kind to show in the placeholder of a value found under `name`."""
    if PASSWORD in (strength, classify(name)):
        return "password"
    vendor = next((word for word in _words(name) if word in NAMED_VENDORS), None)
    return f"{vendor}-key" if vendor else "secret"


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]


def _strength(word: str, before: list[str]) -> str | None:
    qualifier = before[-1] if before else ""
    if word == "key":
        return SECRET if qualifier in _SECRET_KEYS or qualifier in NAMED_VENDORS else None
    if word.endswith("token") and (qualifier in _HARMLESS or before[-2:] == ["public", "key"]):
        return None
    if word in _PASSWORDS and qualifier in _HARMLESS:
        return None
    if word in _PASSWORDS or word.endswith(_PASSWORD_ENDINGS):
        return PASSWORD
    return SECRET if word in _OTHER_SECRETS or word.endswith(_SECRET_ENDINGS) else None
