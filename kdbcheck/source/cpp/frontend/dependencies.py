"""Name-based dependency analysis: all the code that some functions may depend on.

It is the fallback where interpretation did not complete, so that the declarations which it would
have read are unknown.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from kdbcheck.source.cpp.frontend.declarations import DeclKind, QualifiedName, make_subclass_key
from kdbcheck.source.cpp.frontend.directives import LITERAL
from kdbcheck.source.cpp.frontend.preprocess import INCLUDED_FRAGMENT, decode_undecided_conditions
from kdbcheck.source.cpp.frontend.program import Program
from kdbcheck.source.cpp.frontend.syntax import get_line_number, get_node_text, has_specifier
from kdbcheck.source.cpp.frontend.unit import Declaration, Unit
from kdbcheck.source.cpp.graphs import find_reachable
from kdbcheck.source.cpp.limits import LimitError

_TOKEN = re.compile(rf"{LITERAL}|\w+|\S")
_PACK = re.compile(rb"#pragma pack[^\n;]*")
# Unless it is a template, tree-sitter does not read a deduction guide as a declaration.
_GUIDE = re.compile(r"\b(\w+)\s*\([^;{}]*\)\s*->\s*\1\s*<[^;{}]*;")
_POINTED_TO, _REFERRED_TO = (
    re.compile(rf"\b(\w+)(?=\s*(?:<[^;(){{}}]*>\s*)?(?:const\s*)?[{operator}])")
    for operator in "*&"
)
_TEMPLATE_ARGUMENT = re.compile(r"<\s*(?:const\s+)?(?:\w*::)*(\w+)")
_TEXT_TYPE = re.compile(rb"string|char|auto")
_IMPLICITLY_CALLED = ("begin", "end")  # by a range-based `for`
_ARITHMETIC = tuple(f"operator{operator}" for operator in "+-*/%&|^")


class _CodeSummary(NamedTuple):
    text: str  # space-separated tokens
    words: frozenset[str]
    named: list[Declaration]  # the non-member declarations that `words` may refer to


class Dependencies:
    """Computes the transitive closure of the declarations that some roots reference by name.

    A class contributes its data members, and only those methods that are referenced. It also
    contributes the subclasses that override these, if the code may refer to one through its base
    class.
    """

    def __init__(self, program: Program) -> None:
        self._program = program
        self._get_summary = cache(self._summarize_declaration)
        self._get_candidates = cache(self._find_candidates)
        self._get_guides = cache(self._parse_deduction_guides)
        self._get_indirect_types = cache(_find_indirect_types)

    def collect_code(self, roots: Collection[Declaration], methods: Iterable[str]) -> str:
        """Return the code that `roots` depend on, sorted and with normalised whitespace.

        `methods` are assumed to be called.
        """
        identifiers, pending = {*methods, *_IMPLICITLY_CALLED}, set(roots)
        seen: set[Declaration] = set()
        texts: set[str] = set()
        while pending:
            seen |= pending
            visible = set[Unit]().union(
                *(unit.visible for unit in {declaration.unit for declaration in seen})
            )
            summaries = [self._get_summary(declaration) for declaration in pending]
            identifiers.update(*(summary.words for summary in summaries))
            summaries += (
                x for unit in visible for name, x in self._get_guides(unit) if name in identifiers
            )
            identifiers.update(*(summary.words for summary in summaries))
            texts.update(summary.text for summary in summaries)
            pending = {declaration for summary in summaries for declaration in summary.named} - seen
            pending = pending or set(self._iter_used_methods(seen, identifiers)) - seen
            pending = pending or set(self._iter_overriding_classes(seen, identifiers, roots)) - seen
        return "\n".join(
            sorted(
                texts.union(
                    _iter_relevant_directives(
                        {declaration.unit for declaration in seen}, identifiers
                    )
                )
            )
        )

    def get_own_code(self, declaration: Declaration) -> str:
        """Return the tokens of `declaration`, without those of the declarations that it names."""
        return self._get_summary(declaration).text

    def collect_method_code(self, classes: Collection[Declaration]) -> str:
        """Return the code of every method of `classes`, and of the classes of their fields.

        This includes the functions and tables that they use from their own files, and the
        declarations that supply them with strings.
        """

        def iter_dependencies(declaration: Declaration) -> Iterator[Declaration]:
            summary = self._get_summary(declaration)
            if declaration in methods:
                yield from (member for member in summary.named if member.unit is declaration.unit)
            called = self._iter_used_methods(set(summary.named), set(summary.words))
            yield from filter(_may_produce_string, (*summary.named, *called))

        referenced = (member for class_ in classes for member in self._get_summary(class_).named)
        owners = {*classes, *(member for member in referenced if member.kind is DeclKind.CLASS)}
        methods = set(
            self._iter_used_methods(owners, {name for member in owners for name in member.members})
        )
        reached = set(methods)
        pending = methods
        while pending := {x for member in pending for x in iter_dependencies(member)} - reached:
            reached |= pending
        return "\n".join(sorted(self._get_summary(member).text for member in reached | owners))

    def _summarize_declaration(self, declaration: Declaration) -> _CodeSummary:
        if self._is_ignored(declaration):
            return _CodeSummary("", frozenset(), [])
        parts = (
            *self._find_using_directives(declaration),
            *_iter_context(declaration),
            _extract_own_text(declaration),
        )
        return self._summarize_text(" ".join(parts), declaration.unit, declaration.path)

    def _summarize_text(self, text: str, unit: Unit, path: QualifiedName) -> _CodeSummary:
        tokens = _tokenize_code(" ".join((text, *decode_undecided_conditions(text))))
        identifiers = frozenset(token for token in tokens if token.isidentifier())
        namespaces, named = identifiers.union(path), []
        for candidates in (self._get_candidates(identifier, unit) for identifier in identifiers):
            in_scope = (
                x
                for x in candidates
                if x.kind is DeclKind.FUNCTION or namespaces >= set(x.path[:-1])
            )
            named += list(in_scope) or candidates
        return _CodeSummary(" ".join((*path, *tokens)), identifiers, named)

    def _parse_deduction_guides(self, unit: Unit) -> list[tuple[str, _CodeSummary]]:
        """Return a file's deduction guides, each with the name of its class."""
        matches = _GUIDE.finditer(
            " ".join(code for code in _read_code_segments(unit) if "->" in code)
        )
        return [(match[1], self._summarize_text(match[0], unit, ())) for match in matches]

    def _find_using_directives(self, declaration: Declaration) -> list[str]:
        """Return each `using namespace` that may be in effect at `declaration`."""
        scopes = (declaration.path[:length] for length in range(len(declaration.path)))
        directives = (
            directive
            for scope in scopes
            for directive in self._program.get_declarations((*scope, ""))
        )
        in_effect = (
            directive for directive in directives if directive.unit in declaration.unit.visible
        )
        return sorted(
            {" ".join((*directive.path, get_node_text(directive.node))) for directive in in_effect}
        )

    def _is_ignored(self, declaration: Declaration) -> bool:
        return declaration.name in self._program.profile.stateless_classes

    def _find_candidates(self, identifier: str, unit: Unit) -> list[Declaration]:
        declarations, visible = self._program.get_declarations, unit.visible
        return [
            declaration
            for path in self._program.find_qualified_names(identifier)
            if any(declaration.unit in visible for declaration in declarations(path))
            for declaration in declarations(path)
            if declaration.kind is not DeclKind.NAMESPACE
            if declaration.unit in visible or self._has_external_linkage(declaration)
            if not self._program.is_class(path[:-1])
        ]

    def _has_external_linkage(self, declaration: Declaration) -> bool:
        """Return whether files that do not include `declaration` may use it."""
        if declaration.kind is DeclKind.VARIABLE:
            return not all(
                other.defined for other in self._program.get_declarations(declaration.path)
            )
        return declaration.kind is DeclKind.FUNCTION and not declaration.private

    def _iter_used_methods(
        self, seen: set[Declaration], identifiers: set[str]
    ) -> Iterator[Declaration]:
        for class_ in (x for x in seen if x.kind is DeclKind.CLASS and not self._is_ignored(x)):
            operators = (x for name in _ARITHMETIC for x in self._get_candidates(name, class_.unit))
            yield from (
                x for x in operators if class_.name in _tokenize_code(get_node_text(x.node))
            )
            # Its identifiers include the members that an included file declares.
            for name in self._get_summary(class_).words.union(class_.members):
                if name in identifiers or not name.isidentifier():
                    members = class_.members.get(name, ())
                    yield from (member for member in members if member.kind is DeclKind.FUNCTION)
                    yield from self._program.get_declarations((*class_.path, name))

    def _iter_overriding_classes(
        self, seen: set[Declaration], identifiers: set[str], roots: Collection[Declaration]
    ) -> Iterator[Declaration]:
        """Yield the subclasses whose methods a virtual call may reach.

        A class that is named only as a base is never the static type of such a call, so sibling
        classes stay independent.
        """
        classes = [x for x in seen if x.kind is DeclKind.CLASS and not self._is_ignored(x)]
        virtual = {
            (class_.name, name)
            for class_ in classes
            for name in class_.virtual_methods
            if name in identifiers or name.startswith("operator")
        }
        aliases = {alias for alias in seen if alias.kind is DeclKind.ALIAS}
        indirect_types = {root.name for root in roots}.union(*map(self._get_indirect_types, seen))
        while used_aliases := {alias for alias in aliases if alias.name in indirect_types}:
            aliases -= used_aliases
            indirect_types.update(*(self._get_summary(alias).words for alias in used_aliases))
        for class_ in (
            candidate for candidate in classes if virtual and candidate.name in indirect_types
        ):
            subclasses = find_reachable(class_, self._find_subclasses)
            dispatched = self._program.profile.dispatched_methods
            if not any(x.name in dispatched and x.path[:-1] == class_.path for x in roots):
                subclasses = {
                    subclass for subclass in subclasses if dispatched.isdisjoint(subclass.members)
                }
            for subclass in subclasses:
                bases = {base for base, name in virtual if name in subclass.members}
                if bases and any(x.name in bases for x in self._program.find_ancestors(subclass)):
                    yield subclass

    def _find_subclasses(self, declaration: Declaration) -> list[Declaration]:
        """Return the subclasses of `declaration`, and its aliases that are used as bases."""
        aliases = (
            x
            for x in self._base_aliases
            if declaration.name in _tokenize_code(_extract_own_text(x))
        )
        return [*self._program.get_declarations(make_subclass_key(declaration.name)), *aliases]

    @cached_property
    def _base_aliases(self) -> list[Declaration]:
        program = self._program
        bases = {name for x in program.indexes.values() for e in x.entries for name in e.bases}
        paths = (path for name in bases for path in program.find_qualified_names(name))
        return [
            x for path in paths for x in program.get_declarations(path) if x.kind is DeclKind.ALIAS
        ]


def _find_indirect_types(declaration: Declaration) -> set[str]:
    """Return the types that `declaration` uses by pointer, reference or template argument."""
    text = _extract_own_text(declaration)
    # as in a copy constructor
    referred = set(_REFERRED_TO.findall(text)).difference(declaration.path)
    return referred.union(_POINTED_TO.findall(text), _TEMPLATE_ARGUMENT.findall(text))


def _may_produce_string(declaration: Declaration) -> bool:
    has_value = declaration.kind in (DeclKind.FUNCTION, DeclKind.VARIABLE)
    return has_value and bool(_TEXT_TYPE.search(declaration.type_text))


def _read_code_segments(unit: Unit) -> list[str]:
    try:
        return [code for code, _ in unit.read()]
    except LimitError:  # It is reported as a separate site, as an unreadable file.
        return []


def _tokenize_code(text: str) -> list[str]:
    return [match[0] for match in _TOKEN.finditer(text)]


def _iter_relevant_directives(units: set[Unit], identifiers: set[str]) -> Iterator[str]:
    """Yield the directives whose effect the preprocessed text may not show."""
    for unit in set().union(*(includer.visible for includer in units)):
        for keyword, rest in unit.directives:
            name = _TOKEN.match(rest) if keyword == "define" else None
            is_pack = keyword == "pragma" and rest.startswith("pack") and unit in units
            if is_pack or (name and name[0] in identifiers):
                yield " ".join(_tokenize_code(rest))


def _iter_context(declaration: Declaration) -> Iterator[str]:
    """Yield the external context of `declaration`: an `#if`, a `#pragma pack`, an included file."""
    node, unit = declaration.outermost, declaration.unit
    outer = node.parent
    while outer is not None:
        if outer.type.startswith("preproc"):
            yield get_node_text(outer).partition("\n")[0]
        outer = outer.parent
    if declaration.kind is DeclKind.CLASS:
        pragmas = _PACK.findall(unit.root.text or b"", 0, node.start_byte - unit.root.start_byte)
        yield from (pragma.decode(errors="replace") for pragma in pragmas)
    if INCLUDED_FRAGMENT in get_node_text(node):
        yield from _iter_included_text(unit, get_line_number(node), get_node_text(node).count("\n"))


def _iter_included_text(unit: Unit, first_line: int, extra_lines: int) -> Iterator[str]:
    """Yield the text of each file that a range of lines includes, directly or transitively."""
    line = 1
    for code, directive in unit.read():
        line += code.count("\n")
        included = directive and directive.word == "include" and unit.includes.get(directive.rest)
        if included and first_line <= line <= first_line + extra_lines:
            for header in sorted(included.visible, key=lambda header: header.path):
                yield from (
                    *_read_code_segments(header),
                    *(" ".join(parts) for parts in header.directives),
                )


def _extract_own_text(declaration: Declaration) -> str:
    """Return the text of `declaration`; for a class, without its non-virtual methods."""
    node = declaration.outermost
    while declaration.kind is DeclKind.ENUMERATOR and node.parent and node.type != "enum_specifier":
        node = node.parent
    text = bytearray(node.text or b"")
    members = declaration.members.values() if declaration.kind is DeclKind.CLASS else ()
    for method in (member for overloads in members for member in overloads):
        if method.kind is DeclKind.FUNCTION and not has_specifier(method.whole, b"virtual"):
            start, end = (offset - node.start_byte for offset in method.outermost.byte_range)
            text[start:end] = b" " * (end - start)
    return text.decode(errors="replace")
