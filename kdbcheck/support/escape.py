"""Escape names, options and paths from input files for terminals, reports and shells."""

import shlex
from collections.abc import Iterable

_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def escape_unprintable(text: str) -> str:
    """Escape `text` as one line that is safe for a terminal and valid in XML and UTF-8.

    Control codes, line breaks, direction overrides and undecodable bytes become backslash escapes.
    The function is idempotent.
    """
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else _escape_with_backslash(char) for char in text)


def quote_shell_argument(text: str) -> str:
    """Quote `text` as one single-line shell argument, which the shell parses back to `text`."""
    if text.isprintable():
        return shlex.quote(text)
    # Only the $'...' form can represent a control code as an escape sequence.
    return "$'" + "".join(_escape_for_dollar_quotes(char) for char in text) + "'"


def format_shell_command(argv: Iterable[object]) -> str:
    return " ".join(quote_shell_argument(str(argument)) for argument in argv)


def format_path_argument(path: object) -> str:
    """Format `path` as a command argument, prefixing `./` if it would be parsed as an option."""
    text = str(path)
    return f"./{text}" if text.startswith("-") else text


def _is_undecoded_byte(char: str) -> bool:
    return "\udc80" <= char <= "\udcff"  # as the "surrogateescape" handler keeps them


def _escape_with_backslash(char: str) -> str:
    code = ord(char)
    if char in _SHORT_ESCAPES:
        return _SHORT_ESCAPES[char]
    if code < 0x80 or _is_undecoded_byte(char):
        return f"\\x{code & 0xFF:02x}"
    return f"\\u{code:04x}" if code <= 0xFFFF else f"\\U{code:08x}"


def _escape_for_dollar_quotes(char: str) -> str:
    if char in "\\'":
        return "\\" + char
    if char.isprintable():
        return char
    handler = "surrogateescape" if _is_undecoded_byte(char) else "surrogatepass"
    return "".join(f"\\{byte:03o}" for byte in char.encode(errors=handler))
