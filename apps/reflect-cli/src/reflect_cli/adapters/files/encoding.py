"""Turns a file's bytes into text that encodes back to exactly those bytes."""

from __future__ import annotations

import codecs
import re
from typing import NamedTuple

from ...core.errors import ToolError

_BOMS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark it starts with
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
_LEGACY = ["cp932", "euc_jp", "gb18030", "cp949", "big5", "cp1251", "koi8_r", "cp1253", "cp1252"]
_DECLARED = rb"(?i)(?:coding|charset)[:=][ \t]*[\"']?([\w.-]{2,30})"
_SAMPLE = 65_536


class Encoding(NamedTuple):
    codec: str = "utf-8"
    bom: bytes = b""
    tail: bytes = b""  # half a character at the end of a UTF-16 or UTF-32 file

    @property
    def unit(self) -> int:
        return {"utf-16": 2, "utf-32": 4}.get(self.codec[:6], 1)

    @property
    def errors(self) -> str:
        """Either way, what cannot be decoded becomes a lone surrogate and comes back unchanged."""
        return "surrogateescape" if self.unit == 1 else "surrogatepass"

    def encode(self, text: str) -> bytes:
        try:
            return self.bom + text.encode(self.codec, self.errors) + self.tail
        except UnicodeEncodeError as error:
            raise ToolError(
                f"Nothing was changed: the file is in {self.codec}, which cannot hold "
                f"{text[error.start]!r}. Use an escape or another character, or convert the file."
            ) from None


def decode(data: bytes) -> tuple[str, Encoding] | None:
    """None for a binary file."""
    encoding = detect(data)
    if encoding is None:
        return None
    end = len(data) - (len(data) - len(encoding.bom)) % encoding.unit
    encoding = encoding._replace(tail=data[end:])
    try:
        text = data[len(encoding.bom) : end].decode(encoding.codec, encoding.errors)
        if encoding.codec == "utf-8" or encoding.encode(text) == data:
            return text, encoding
    except (UnicodeError, ToolError):
        pass
    # Some encodings spell one character in two ways. Odd-looking text beats a changed byte.
    return (data.decode("latin-1"), Encoding("latin-1")) if encoding.unit == 1 else None


def detect(data: bytes) -> Encoding | None:
    """`data` may be only the start of a file."""
    for bom, codec in _BOMS:
        if data.startswith(bom):
            return Encoding(codec, bom)
    if b"\0" in (head := data[:8192]):
        return _unmarked_utf16(head)
    if data.isascii():
        return Encoding()
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        start = max(0, data.rfind(b"\n", 0, error.start) + 1, error.start - _SAMPLE // 2)
        text = data[max(0, start - _SAMPLE) : start + _SAMPLE].decode("utf-8", "replace")
        bad = text.count("\ufffd")
        # A stray byte or a cut character does not make the rest any less UTF-8.
        if len(text) - len(text.encode("ascii", "ignore")) - bad < bad:
            return Encoding(_declared(data) or _guess(data[start : start + _SAMPLE]))
    return Encoding()


def _unmarked_utf16(head: bytes) -> Encoding | None:
    for codec, zeros in (("utf-16-le", head[1::2]), ("utf-16-be", head[0::2])):
        if len(head) >= 4 and zeros.count(0) > len(head) // 4:
            text = head.decode(codec, "ignore")
            if not re.search("[\0-\x08\x0e-\x1a]", text):
                return Encoding(codec)
    return None


def _declared(data: bytes) -> str | None:
    if found := re.search(_DECLARED, data[:512]):
        name = found[1].decode()
        try:
            plain = bytes(range(9, 127))
            if plain.decode(name) == plain.decode() and data.decode(name).encode(name) == data:
                return name
        except (LookupError, ValueError):
            pass
    return None


def _guess(sample: bytes) -> str:
    """Western text has its accents singly among ASCII letters; other scripts come in runs."""
    if len(sample) == _SAMPLE:
        sample = sample[: sample.rfind(b"\n") + 1] or sample
    for codec in ("cp932", "euc_jp"):
        text = sample.decode(codec, "replace")
        kana = re.search("[\u3041-\u30fc][\u3041-\u30fc\u4e00-\u9fff]|[\u4e00-\u9fff][ぁ-ん]", text)
        if kana and "\ufffd" not in text and not re.search("[\ue000-\uf8ff]", text):
            return codec
    high = len(sample) - len(sample.decode("ascii", "ignore"))
    if sum(map(len, re.findall(rb"[\x80-\xff]{3,}", sample))) * 3 < high:
        text = sample.decode("cp932", "replace")
        kanji = sum(map(len, re.findall("(?<![A-Za-z])[\u4e00-\u9fff]{2,}", text)))
        return "cp932" if "\ufffd" not in text and kanji * 3 >= high else "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=_LEGACY).best()
    return best.encoding if best else "cp1252"
