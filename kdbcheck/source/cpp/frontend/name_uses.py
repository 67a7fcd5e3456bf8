"""The declarations of a file that use a name, found by a search of its text."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from kdbcheck.source.cpp.frontend.declaration_index import IndexEntry
from kdbcheck.source.cpp.frontend.declarations import DeclKind
from kdbcheck.source.cpp.frontend.syntax import UnsupportedError, get_node_text
from kdbcheck.source.cpp.frontend.unit import Declaration, Unit

_QUALIFIERS = re.compile(r"(?:::)?(?:\b\w+::)*$")
_ARGUMENT_LIST_START = re.compile(r"\s*<")
_ANGLE_BRACKET = re.compile("[<>]")


class NameUse(NamedTuple):
    """One occurrence of a name, and the namespace-scope declaration around it."""

    declaration: Declaration
    spelling: str  # with its qualifiers and template arguments


def find_uses_in_unit(name: str, unit: Unit, entries: Iterable[IndexEntry]) -> Iterator[NameUse]:
    """Yield each use of `name`. Raises UnsupportedError if one is in no declaration."""
    text = unit.complete_text
    declared = [
        Declaration.from_index_entry(unit, x) for x in entries if x.kind is not DeclKind.NAMESPACE
    ]
    for match in re.finditer(rf"\b{re.escape(name)}\b", text):
        # Replacing `Profile.unread` code changes the columns of the parsed text, but not its rows.
        row = text.count("\n", 0, match.start())
        enclosing = [
            declaration
            for declaration in declared
            if declaration.outermost.start_point.row <= row <= declaration.outermost.end_point.row
        ]
        if not enclosing:
            raise UnsupportedError(f"the use of `{name}` at {unit.path}:{row + 1}")
        for declaration in [
            x for x in enclosing if name in get_node_text(x.outermost)
        ] or enclosing:
            yield NameUse(declaration, _read_spelling(text, match))


def _read_spelling(text: str, name: re.Match[str]) -> str:
    qualifiers = _QUALIFIERS.search(text, text.rfind("\n", 0, name.start()) + 1, name.start())
    start, depth = (qualifiers or name).start(), 0
    if _ARGUMENT_LIST_START.match(text, name.end()):
        for bracket in _ANGLE_BRACKET.finditer(text, name.end()):
            depth += 1 if bracket[0] == "<" else -1
            if depth == 0:
                return text[start : bracket.end()]
    return text[start : name.end()]
