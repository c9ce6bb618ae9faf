"""Bytes to text and back, without changing a byte that no edit touched."""

import codecs
import io
import tokenize
from typing import NamedTuple


class UnreadableError(Exception):
    """The file cannot be checked. The message says why, as a clause."""


class UnwritableError(Exception):
    """The file cannot be changed without loss. The message says why, as a clause."""


class Decoded(NamedTuple):
    """`text` has no BOM, and keeps its newlines as they were."""

    text: str
    encoding: str
    # Why Python would refuse these bytes, if it would.
    fault: str | None = None


def decode(data: bytes) -> Decoded:
    """Read Python source as flake8 does: in its declared encoding, failing that as Latin-1."""
    refuse_binary(data)
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return Decoded(data.decode(encoding), encoding)
    except UnicodeDecodeError as error:
        fault = describe(error)
    except (SyntaxError, LookupError, UnicodeError) as error:
        fault = str(error)
    return Decoded(data.removeprefix(codecs.BOM_UTF8).decode("latin-1"), "latin-1", fault)


def text_of(content: bytes | str, encoding: str | None = None) -> str:
    """Without a BOM, and with its own newlines. By default, decoded as Python would."""
    if isinstance(content, str):
        return content.removeprefix("\ufeff")
    refuse_binary(content)
    try:
        return content.decode(encoding or _declared(content)).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise UnreadableError(f"{describe(error)}. Save it as UTF-8") from None
    except (SyntaxError, LookupError, UnicodeError) as error:
        raise UnreadableError(f"Python cannot decode it: {error}. Save it as UTF-8") from None


def _declared(data: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(data).readline)[0]


def refuse_binary(data: bytes) -> None:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        raise UnreadableError("it is saved as UTF-16 or UTF-32. Save it as UTF-8")
    if b"\0" in data:
        raise UnreadableError("it holds NUL bytes, so it is binary or UTF-16. Save it as UTF-8")


def describe(error: UnicodeDecodeError) -> str:
    line = error.object.count(b"\n", 0, error.start) + 1
    return f"byte {error.object[error.start]:#04x} on line {line} is not valid {error.encoding}"


def encode(text: str, original: bytes) -> bytes:
    """Write `text` the way `original` is written."""
    old = decode(original)
    if old.fault:
        raise UnwritableError(old.fault)
    try:
        # Some encodings, such as cp932, have two spellings of one character.
        if old.text.encode(old.encoding) != original:
            raise UnwritableError(f"{old.encoding} would not write its other bytes back unchanged")
        data = text.encode(old.encoding)
    except UnicodeError:
        raise UnwritableError(f"the new text cannot be written in {old.encoding}") from None
    if decode(data) != (text, old.encoding, None):
        raise UnwritableError("the change would move its encoding declaration")
    return data
