"""The grammar of a declaration: type specifiers, then declarators with pointers and bounds."""

from collections.abc import Sequence
from typing import NamedTuple

from kdbcheck.model.location import Location
from kdbcheck.source.kernels.c.scopes import RECORD_KEYWORDS
from kdbcheck.source.kernels.c.tokens import is_identifier, split_at_commas
from kdbcheck.source.kernels.expressions import TokenCursor
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError

LOCAL_SPACES = frozenset({"local", "__local"})
GLOBAL_SPACES = frozenset({"global", "__global", "constant", "__constant"})
_QUALIFIERS = frozenset(
    {"const", "volatile", "restrict", "__restrict", "__restrict__", "mutable", "register"}
    | {"typename", "__private", "__grid_constant__"}
)
_INTEGER_KEYWORDS = frozenset({"signed", "unsigned", "char", "short", "int", "long"})
_TYPE_KEYWORDS = _INTEGER_KEYWORDS | {"float", "double", "__int128", "_Complex", "__complex__"}
_TAG_KEYWORDS = RECORD_KEYWORDS | {"enum"}


class Declarator(NamedTuple):
    """The part of a declaration that follows the type."""

    name: str | None
    is_pointer: bool
    bounds: list[Sequence[str]]


def strip_qualifiers(tokens: Sequence[str]) -> list[str]:
    return [token for token in tokens if token not in _QUALIFIERS]


def split_declaration(
    tokens: Sequence[str], source: Location
) -> tuple[Sequence[str], list[Declarator]]:
    """Split `tokens` into the type specifiers and the declarators."""
    tokens = strip_qualifiers(tokens)
    cursor = TokenCursor(tokens, source)
    _skip_type(cursor)
    rest = cursor.get_remaining()
    declarators = [
        _parse_declarator(TokenCursor(part, source)) for part in split_at_commas(rest, source)
    ]
    return tokens[: len(tokens) - len(rest)], declarators


def normalize_integer_type(tokens: Sequence[str]) -> str | None:
    """Reduce an integer type to its width's name: `short` for `unsigned short int`."""
    if not tokens or not _INTEGER_KEYWORDS.issuperset(tokens):
        return None
    return next((name for name in ("char", "short", "long") if name in tokens), "int")


def get_integer_range(tokens: Sequence[str]) -> tuple[int, int] | None:
    """Return the minimum and maximum of the builtin integer type `tokens`."""
    if (name := normalize_integer_type(tokens)) is None:
        return None
    bits = {"char": 8, "short": 16, "int": 32, "long": 64}[name]
    return (0, 2**bits - 1) if "unsigned" in tokens else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def _skip_type(cursor: TokenCursor) -> None:
    if cursor.peek() in _INTEGER_KEYWORDS:
        while cursor.peek() in _INTEGER_KEYWORDS:
            cursor.consume()
        return
    if cursor.peek() in _TAG_KEYWORDS:
        if any(token.startswith("{") for token in cursor.get_remaining()):
            while not cursor.consume().startswith("{"):
                pass
            return
        cursor.consume()
    cursor.accept("::")
    while True:
        cursor.accept("template")
        if not is_identifier(cursor.peek()):
            raise UnsupportedSyntaxError(cursor.describe_error(), cursor.source)
        cursor.consume()
        if cursor.peek() == "<":
            cursor.consume_group("<", ">")
        if not cursor.accept("::"):
            return


def _parse_declarator(cursor: TokenCursor) -> Declarator:
    is_pointer = False
    while cursor.accept("*") or cursor.accept("&"):
        is_pointer = True
    name = cursor.consume() if is_identifier(cursor.peek()) else None
    if name in _TYPE_KEYWORDS:  # as in `long double`
        raise UnsupportedSyntaxError(
            f"a compound type with `{name}` is not supported", cursor.source
        )
    bounds = []
    while cursor.peek() == "[":
        bounds.append(cursor.consume_group("[", "]"))
    if cursor.peek() not in ("", "=", "{}"):
        raise UnsupportedSyntaxError(cursor.describe_error(), cursor.source)
    return Declarator(name, is_pointer, bounds)
