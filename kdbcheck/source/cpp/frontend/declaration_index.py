"""A cacheable index of a file's declarations, so that only the files in use are parsed."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.declarations import (
    DeclKind,
    ParsedDeclaration,
    QualifiedName,
    iter_child_declarations,
)
from kdbcheck.source.cpp.frontend.syntax import (
    extract_identifiers,
    find_child,
    get_line_number,
    get_node_text,
    split_name,
)
from kdbcheck.source.cpp.profile import Profile


class IndexEntry(NamedTuple):
    """A declaration, without its syntax node."""

    kind: DeclKind
    path: QualifiedName
    span: tuple[int, int]
    node_kind: str
    defined: bool
    private: bool
    bases: tuple[str, ...]


class Caller(NamedTuple):
    """A function or method that may be involved in a launch."""

    entry: IndexEntry
    mentions: frozenset[str]
    # The subset of `mentions` that it calls only on stateless objects, so on no other class.
    stateless_calls: frozenset[str]


class DeclarationIndex(NamedTuple):
    """What one file declares, and its code that may launch."""

    entries: tuple[IndexEntry, ...] = ()
    callers: tuple[Caller, ...] = ()
    unparsed_sites: tuple[int, ...] = ()  # lines that seem to launch, in no function that parses


def make_index_entry(parsed: ParsedDeclaration) -> IndexEntry:
    kind, path, node, defined, private = parsed
    return IndexEntry(
        kind, path, node.byte_range, node.type, defined, private, _get_base_names(parsed)
    )


def build_index(root: Node, profile: Profile) -> DeclarationIndex:
    declared = list(iter_child_declarations(root))
    callers = [caller for parsed in declared for caller in _iter_callers(parsed, profile)]
    return DeclarationIndex(
        tuple(map(make_index_entry, declared)),
        tuple(caller for caller, _ in callers),
        tuple(_find_unparsed_sites(root, [body for _, body in callers], profile)),
    )


def _get_base_names(parsed: ParsedDeclaration) -> tuple[str, ...]:
    clause = find_child(parsed.node, "base_class_clause") if parsed.kind is DeclKind.CLASS else None
    bases = clause.named_children if clause and not clause.has_error else ()
    return tuple(split_name(base)[-1].name for base in bases if base.type != "access_specifier")


def _find_unparsed_sites(root: Node, bodies: list[Node], profile: Profile) -> Iterator[int]:
    code = root.text or b""
    for match in profile.launch.finditer(code) if profile.launch_hint in code else ():
        offset = root.start_byte + match.start()
        if not any(body.start_byte <= offset < body.end_byte for body in bodies):
            yield get_line_number(root) + code.count(b"\n", 0, match.start())


def _iter_callers(parsed: ParsedDeclaration, profile: Profile) -> Iterator[tuple[Caller, Node]]:
    """Yield each function that may launch a kernel, with its syntax node."""
    definition = parsed.node if parsed.kind is DeclKind.CLASS else parsed.node.parent
    if parsed.kind not in (DeclKind.CLASS, DeclKind.FUNCTION) or definition is None:
        return
    body = definition.child_by_field_name("body")
    if body is None or not profile.near_a_launch.search(definition.text or b""):
        return
    if parsed.kind is DeclKind.FUNCTION and body.children[-1].is_missing:
        return  # Its body is unterminated, so it contains all the code that follows.
    if parsed.kind is DeclKind.FUNCTION:
        mentions = frozenset(extract_identifiers(get_node_text(body)))
        yield (
            Caller(make_index_entry(parsed), mentions, _find_stateless_calls(definition, profile)),
            definition,
        )
    else:
        for member in iter_child_declarations(body, parsed.path):
            yield from _iter_callers(member, profile)


def _find_stateless_calls(function: Node, profile: Profile) -> frozenset[str]:
    code = get_node_text(function)
    objects = re.findall(rf"\b(?:{'|'.join(profile.stateless_classes)})\s*&\s*(\w+)", code)
    calls = [
        x
        for receiver in set(objects)
        for x in re.findall(rf"{receiver}(?<![\w.>]{receiver})\.(\w+)", code)
    ]
    return frozenset(name for name in set(calls) if calls.count(name) == code.count(name))
