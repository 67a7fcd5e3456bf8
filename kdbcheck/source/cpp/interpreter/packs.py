"""Parameter packs, of values and of template arguments."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import find_child, get_node_text
from kdbcheck.source.cpp.interpreter.lvalues import Operand, read_operand
from kdbcheck.source.cpp.interpreter.scope import Binding, Scope
from kdbcheck.source.cpp.symbolic.types import Type, make_library_type
from kdbcheck.source.cpp.symbolic.values import TRUE, Item, Items


class Pack(Items):
    """The arguments of a variadic function. Those passed by reference remain lvalues."""

    __slots__ = ("operands",)

    def __init__(self, operands: Sequence[Operand]) -> None:
        super().__init__(
            make_library_type("pack"),
            tuple(Item(TRUE, read_operand(operand)) for operand in operands),
        )
        self.operands = operands


def make_type_pack(arguments: Iterable[Hashable]) -> Type:
    return make_library_type("pack", *arguments)


def get_pack_elements(binding: Binding | None) -> Sequence[Any] | None:
    """Return the elements of `binding` if it is a pack, else None."""
    if isinstance(binding, Pack):
        return binding.operands
    return binding.arguments if isinstance(binding, Type) and binding.family == "pack" else None


def lookup_pack(name: str, scope: Scope) -> Sequence[Any] | None:
    return get_pack_elements(
        next((x.names[name] for x in scope.walk_outward() if name in x.names), None)
    )


def expand_pack(pattern: Node, scope: Scope) -> list[Scope] | None:
    """Return one scope per element of the packs in `pattern`, binding their names to it."""
    named = ((name, lookup_pack(name, scope)) for name in _iter_unexpanded_names(pattern))
    packs = {name: elements for name, elements in named if elements is not None}
    if len(set(map(len, packs.values()))) != 1:
        return None
    rows = zip(*packs.values(), strict=True)
    return [scope.create_child(dict(zip(packs, row, strict=True))) for row in rows]


def _iter_unexpanded_names(node: Node) -> Iterator[str]:
    """Yield the names in the pattern `node`, except those that an inner `...` expands."""
    if node.type.endswith("identifier") and not node.named_child_count:
        yield get_node_text(node)
    elif not find_child(node, "..."):
        for child_node in node.named_children:
            yield from _iter_unexpanded_names(child_node)
