"""Reverse dependency analysis: the code that may depend on the names that some files define.

Code that uses a definition in another file must reference its name, or that of its class. So the
search is textual, and parses only the headers in which a name occurs.
"""

import re
from collections.abc import Iterable, Iterator

from kdbcheck.source.cpp.frontend.declaration_index import IndexEntry
from kdbcheck.source.cpp.frontend.declarations import DeclKind
from kdbcheck.source.cpp.frontend.preprocess import INCLUDED_FRAGMENT
from kdbcheck.source.cpp.frontend.program import Program
from kdbcheck.source.cpp.frontend.unit import Declaration, Unit

_MAX_NAMES = 200  # Beyond these, most of the tree depends on the files.
_INCLUDE = re.compile(INCLUDED_FRAGMENT.encode())
_OUTSIDE_DECLARATIONS = ("preproc", "declaration_list", "namespace_", "linkage_", "translation_")


class UnboundedError(Exception):
    """Any code may depend on the files."""


class Dependents:
    """The files, and the declarations in headers, that may depend on some source files."""

    def __init__(self, program: Program, units: Iterable[Unit]) -> None:
        self._program = program
        self.names: set[str] = set()  # Code that references one of these is a dependent.
        self._units: set[Unit] = set()
        self._spans: dict[Unit, set[tuple[int, int]]] = {}
        self._bases: set[str] = set()
        discovered = {name for unit in units for name in self._add_unit(unit)}
        while new_names := discovered - self.names:
            self.names |= new_names
            if len(self.names) > _MAX_NAMES or not all(name.isidentifier() for name in new_names):
                raise UnboundedError  # An operator call does not contain its name.
            discovered = {user_name for name in new_names for user_name in self._add_users(name)}

    def contains_function(self, unit: Unit, function: IndexEntry) -> bool:
        """Return whether `function` is a dependent.

        A dispatched method is one if it runs on a dependent subclass.
        """
        *outer, name = function.path
        if name in self._program.profile.dispatched_methods and self._bases & set(outer[-1:]):
            return True
        spans = self._spans.get(unit, ())
        return unit in self._units or any(start <= function.span[0] < end for start, end in spans)

    def _add_users(self, name: str) -> Iterator[str]:
        """Add the code that references `name`, and yield the names that refer to that code."""
        pattern = re.compile(rb"%s(?!\w)(?<!\w%s)" % ((re.escape(name.encode()),) * 2))
        for unit in self._program.indexes.keys() - self._units:
            if offsets := [match.start() for match in pattern.finditer(unit.code)]:
                yield from (
                    self._add_declarations_at(unit, offsets)
                    if unit.is_header
                    else self._add_unit(unit)
                )
                for includer in filter(
                    _has_include_in_declaration, self._program.find_includers(unit)
                ):
                    yield from self._add_unit(includer)

    def _add_unit(self, unit: Unit) -> Iterator[str]:
        if unit in self._units:
            return
        self._units.add(unit)
        for includer in () if unit.is_header else self._program.find_includers(unit):
            yield from self._add_unit(includer)
        for entry in self._program.indexes[unit].entries:
            if entry.kind is DeclKind.CLASS:
                self._add_bases(Declaration.from_index_entry(unit, entry))
            if unit.is_header or self._program.has_external_linkage(entry):
                yield from self._iter_referenced_name(entry)

    def _add_declarations_at(self, header: Unit, offsets: list[int]) -> Iterator[str]:
        entries = self._program.indexes[header].entries
        extents = [
            Declaration.from_index_entry(header, entry).outermost.byte_range for entry in entries
        ]
        for offset in offsets:
            enclosing = {(start, end) for start, end in extents if start <= offset < end}
            if not enclosing:  # such as a deduction guide, or code that does not parse
                raise UnboundedError
            self._spans.setdefault(header, set()).update(enclosing)
        for entry in entries:
            if any(start <= entry.span[0] < end for start, end in self._spans[header]):
                if entry.kind is DeclKind.CLASS:
                    self._add_bases(Declaration.from_index_entry(header, entry))
                yield from self._iter_referenced_name(entry)

    def _iter_referenced_name(self, entry: IndexEntry) -> Iterator[str]:
        """Yield the name that all users of `entry` must reference: for a member, its class's."""
        prefixes = (entry.path[:length] for length in range(1, len(entry.path)))
        if entry.kind is not DeclKind.NAMESPACE:
            yield next(filter(self._program.is_class, prefixes), entry.path)[-1]

    def _add_bases(self, class_: Declaration) -> None:
        """Record the ancestors of `class_`.

        If it overrides one of their methods, a caller need not reference its name.
        """
        ancestors = self._program.find_ancestors(class_)
        self._bases.update(ancestor.name for ancestor in ancestors)
        if ancestors and self._program.profile.dispatched_methods.isdisjoint(class_.members):
            virtual = (x.virtual_methods for x in ancestors if b"virtual" in x.unit.code)
            if not all(names.isdisjoint(class_.members) for names in virtual):
                raise UnboundedError


def _has_include_in_declaration(unit: Unit) -> bool:
    """Return whether an included file is part of one of the declarations of `unit`."""
    first_brace = unit.code.find(b"{")
    for marker in _INCLUDE.finditer(unit.code, first_brace) if first_brace >= 0 else ():
        node = unit.root.descendant_for_byte_range(*marker.span())
        while node is not None and node.type.startswith(_OUTSIDE_DECLARATIONS):
            node = node.parent
        if node is not None:
            return True
    return False
