"""Read text files with any byte-order mark, line ending or legacy encoding."""

import codecs
import os
from pathlib import Path

from kdbcheck.support.errors import KdbcheckError

_SMALL_FILE_BYTES = 16 * 2**20
# UTF-32 comes first: its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def sniff_encoding(head: bytes) -> str:
    """Detect the encoding from `head`, a file's first bytes. The default is UTF-8."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    sample = head[:512]
    # Mostly-ASCII text in UTF-16 has a zero in every other byte.
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > len(sample) // 4 and min(even, odd) <= len(sample) // 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def decode_text(data: bytes) -> str:
    """Decode a whole file, with `\\n` for every line ending."""
    encoding = sniff_encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        if encoding.startswith("utf-8"):
            text = data.removeprefix(codecs.BOM_UTF8).decode("latin-1")
        else:
            text = data.decode(encoding, errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_bytes(path: Path, role: str) -> bytes:
    """Read a user-specified file. `role` describes it in errors, such as "accept list"."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise KdbcheckError(
            f"cannot read the {role} {path}: {error.strerror}",
            "Check the path and its permissions",
        ) from error


def read_text(path: Path, role: str) -> str:
    return decode_text(read_bytes(path, role))


def read_small_text(path: Path) -> str:
    """Return up to `_SMALL_FILE_BYTES` of a text file, or "" if it cannot be read."""
    if not os.path.isfile(path):
        return ""
    try:
        with path.open("rb") as file:
            return decode_text(file.read(_SMALL_FILE_BYTES))
    except OSError:
        return ""
