"""Which server to talk to, and reading that from the environment or Reflexio's own `.env`."""

import codecs
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from ._errors import ConfigError

# The released server listens on 8061; its older guide says 8081.
_LOCAL_URLS = ("http://localhost:8061", "http://localhost:8081")
_ENV_FILE = "~/.reflexio/.env"
_MAX_ENV_BYTES = 1 << 20
_ASSIGNMENT = r"(?i)\s*(?:export\s+|set\s+|\$env:)?(\w+)\s*=(.*)"
_NAMES = ("REFLEXIO_URL", "REFLEXIO_API_KEY")
_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’"}


@dataclass(frozen=True)
class Server:
    """A Reflexio server's address, in one spelling, and its key if it needs one."""

    url: str = _LOCAL_URLS[0]
    api_key: str = field(default="", kw_only=True, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "url", _normal_url(self.url))
        object.__setattr__(self, "api_key", self.api_key.strip())
        if not all("!" <= char <= "~" for char in self.api_key):
            raise ConfigError(
                "The Reflexio key holds a space or a character that no key has. Copy it again."
            )

    @classmethod
    def from_env(cls, *, url: str | None = None) -> "Server | None":
        """Read REFLEXIO_URL and REFLEXIO_API_KEY from the environment, else `~/.reflexio/.env`.

        Returns None when neither they nor `url` name a server. The file is never written, and its
        key is not offered to a server other than the one that it names.
        """
        url = url or os.environ.get("REFLEXIO_URL", "").strip()
        key = os.environ.get("REFLEXIO_API_KEY", "").strip()
        if url and key:
            return cls(url, api_key=key)
        saved = _read_env_file(Path(os.path.expanduser(_ENV_FILE)))
        saved_url = saved.get("REFLEXIO_URL", "")
        if not (url or saved_url):
            return None
        url = _normal_url(url or saved_url)
        if not key and (not saved_url or _normal_url(saved_url) == url):
            key = saved.get("REFLEXIO_API_KEY", "")
        return cls(url, api_key=key)

    @classmethod
    def find_local(cls, *, urls: tuple[str, ...] = _LOCAL_URLS) -> "Server | None":
        """The first of `urls` where a Reflexio server answers without a key."""
        from ._client import answers_as_reflexio

        return next(filter(answers_as_reflexio, map(cls, urls)), None)

    @property
    def is_local(self) -> bool:
        """Whether requests stay on this machine."""
        return _is_loopback(urlsplit(self.url).hostname or "")


def _is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or bool(re.fullmatch(r"127(\.\d+){3}", host))


def _normal_url(text: str) -> str:
    text = text.strip()
    try:
        parts = urlsplit(text if "://" in text else f"//{text}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if "@" in text:
        raise ConfigError("Put the Reflexio key in REFLEXIO_API_KEY, not in the URL.")
    plain = text.isprintable() and not re.search(r"[\s?#\"']|^\w+:/(?!/)", text)
    if not (host and plain and parts.scheme in ("http", "https", "")):
        raise ConfigError(
            f"{text.split('?')[0]!r} is not a Reflexio address. "
            f"Write it like {_LOCAL_URLS[0]} or https://reflexio.example.com."
        )
    scheme = parts.scheme or ("http" if _is_loopback(host) else "https")
    authority = f"[{host}]" if ":" in host else host
    if port not in (None, {"http": 80, "https": 443}[scheme]):
        authority += f":{port}"
    return f"{scheme}://{authority}{parts.path.rstrip('/').removesuffix('/api')}"


def _read_env_file(path: Path) -> dict[str, str]:
    try:
        with path.open("rb") as file:
            raw = file.read(_MAX_ENV_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from error
    if len(raw) > _MAX_ENV_BYTES:
        raise ConfigError(f"{path} is over 1 MB, which is too large for a settings file.")
    from difflib import get_close_matches

    lines = enumerate(_decode(raw).splitlines(), 1)
    settings = [
        (n, m[1].upper(), m[2]) for n, line in lines if (m := re.fullmatch(_ASSIGNMENT, line))
    ]
    absent = set(_NAMES) - {name for _, name, _ in settings}
    found = {}
    for number, name, text in settings:
        try:
            if name in _NAMES:
                found[name] = _value(text)
            elif meant := get_close_matches(name, absent, n=1, cutoff=0.9):
                raise ConfigError(f"{name} is not known. Did you mean {meant[0]}?")
            if name == "REFLEXIO_URL" and found[name]:
                _normal_url(found[name])
        except ConfigError as error:
            raise ConfigError(f"{path}, line {number}: {error}") from None
    return found


def _decode(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in raw[:2]:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    else:
        encoding = "utf-8"
    return raw.decode(encoding, "replace").replace("\ufeff", "").replace("\x1a", "")


def _value(text: str) -> str:
    if closing := _QUOTES.get(text.strip()[:1]):
        value, closed, _ = text.strip()[1:].partition(closing)
        if not closed:
            raise ConfigError(f"The value's closing {closing} is missing.")
        return value.strip()
    return re.split(r"\s#", text)[0].strip()
