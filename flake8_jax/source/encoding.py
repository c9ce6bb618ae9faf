"""Bytes to text and back, without changing a byte that no edit touched."""

import codecs
import contextlib
import io
import tokenize


class UnreadableError(Exception):
    """The file cannot be checked. The message says why, as a clause."""


class UnwritableError(Exception):
    """The file cannot be changed without loss. The message says why, as a clause."""


def text_of(content: bytes | str, encoding: str | None = None) -> str:
    """Without a BOM, and with its own newlines. By default, decoded as Python would."""
    if isinstance(content, str):
        return content.removeprefix("\ufeff")
    if b"\0" in content:
        raise UnreadableError("it holds NUL bytes, so it is UTF-16 or binary. Save it as UTF-8")
    try:
        return content.decode(encoding or _declared(content)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        byte = f"byte {error.object[error.start]:#04x} on line {line}"
        raise UnreadableError(f"{byte} is not valid {error.encoding}. Save it as UTF-8") from None
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise UnreadableError(f"Python cannot decode it ({error}). Save it as UTF-8") from None


def encode(text: str, original: bytes, encoding: str | None = None) -> bytes:
    """Write `text` the way `original` is written."""
    has_bom = original.startswith(codecs.BOM_UTF8)
    name = "utf-8-sig" if has_bom else encoding or _declared(original)
    try:
        # Some encodings, such as cp932, have two spellings of one character.
        if original.decode(name).encode(name) != original:
            raise UnwritableError(f"{name} would not write its other bytes back unchanged")
        data = text.encode(name)
    except UnicodeError:
        raise UnwritableError(f"the new text cannot be written in {name}") from None
    with contextlib.suppress(SyntaxError):
        if encoding or _declared(data) == name:
            return data
    raise UnwritableError("the change would move its encoding declaration")


def _declared(data: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(data).readline)[0]
