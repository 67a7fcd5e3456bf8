"""The attributes of a declaration, in any of their spellings."""

from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import (
    cache_per_node,
    find_child,
    get_child,
    get_declarator_chain,
    get_node_text,
)

# These attributes do not affect any size, offset or value.
_IGNORED_ATTRIBUTES = frozenset(
    (
        "maybe_unused",
        "unused",
        "used",
        "nodiscard",
        "warn_unused_result",
        "deprecated",
        "visibility",
    )
)


class AttributeUse(NamedTuple):
    """An attribute, without its prefix and underscores. `alignas` is called `aligned`."""

    name: str
    arguments: tuple[Node, ...] = ()


@cache_per_node
def find_attributes(declaration: Node, declarator: Node | None = None) -> list[AttributeUse]:
    """Return the attributes of `declaration` that may have an effect."""
    owners = [
        declaration,
        *(x for x in get_declarator_chain(declarator) if x.type == "attributed_declarator"),
    ]
    attributes = (
        attribute
        for owner in owners
        for node in owner.children
        for attribute in _parse_attributes(node)
    )
    return [attribute for attribute in attributes if attribute.name not in _IGNORED_ATTRIBUTES]


def _parse_attributes(node: Node) -> Iterator[AttributeUse]:
    kind = node.type
    if kind == "type_qualifier" and (inner := find_child(node, "alignas_qualifier")):
        yield from _parse_attributes(inner)
    elif kind == "alignas_qualifier":
        yield AttributeUse("aligned", tuple(node.named_children))
    elif kind == "attribute_declaration":
        for entry in node.named_children:
            yield _make_attribute(get_child(entry, "name"), find_child(entry, "argument_list"))
    elif kind == "attribute_specifier":
        for entry in node.named_children[0].named_children:
            name = entry.child_by_field_name("function") or entry
            yield _make_attribute(name, entry.child_by_field_name("arguments"))
    elif kind == "ms_declspec_modifier":
        yield AttributeUse(get_node_text(node))


def _make_attribute(name: Node, arguments: Node | None) -> AttributeUse:
    return AttributeUse(
        get_node_text(name).strip("_"), tuple(arguments.named_children if arguments else ())
    )
