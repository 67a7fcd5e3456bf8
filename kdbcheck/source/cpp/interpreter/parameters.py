"""Parameter types and return types of functions."""

from collections.abc import Iterable
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import (
    find_child,
    find_declared_name,
    get_child,
    get_node_text,
)
from kdbcheck.source.cpp.interpreter.declarators import QualType, decay_type, evaluate_qualtype
from kdbcheck.source.cpp.interpreter.packs import get_pack_elements, make_type_pack
from kdbcheck.source.cpp.interpreter.scope import AUTO, Scope
from kdbcheck.source.cpp.interpreter.templates import Bindings
from kdbcheck.source.cpp.symbolic.types import Type, mark_qualified


class Parameter(NamedTuple):
    """A parameter of a function or lambda."""

    name: str
    qualtype: QualType
    default: Node | None = None
    is_pack: bool = False
    is_ellipsis: bool = False  # C's `...`


def evaluate_parameters(parameter_list: Node | None, scope: Scope) -> tuple[Parameter, ...]:
    parameters = []
    for node in parameter_list.children if parameter_list else ():
        if node.type == "...":
            parameters.append(Parameter("", QualType(AUTO), is_pack=True, is_ellipsis=True))
        elif node.type.endswith("parameter_declaration") and node.text != b"void":
            declarator = node.child_by_field_name("declarator")
            name, qualtype = (
                find_declared_name(declarator),
                evaluate_qualtype(node, declarator, scope),
            )
            if not qualtype.is_reference:
                qualtype = qualtype._replace(type=decay_type(qualtype.type))
            default = node.child_by_field_name("default_value")
            is_pack = node.type.startswith("variadic")
            parameters.append(
                Parameter(get_node_text(name) if name else "", qualtype, default, is_pack)
            )
    return tuple(parameters)


def mark_deduced_types(deduced: Bindings, parameters: Iterable[Parameter]) -> Bindings:
    """Mark each type deduced through `T&`, `T&&` or `T*`, since it may acquire qualifiers."""
    marked = dict(deduced)
    for qualtype in (parameter.qualtype for parameter in parameters):
        is_pointer = qualtype.type.kind == "pointer" and not qualtype.points_to_const
        name = (qualtype.type.element if is_pointer else qualtype.type).origin
        if isinstance(name, str) and (is_pointer or qualtype.is_writable):
            binding = deduced.get(name)
            if (elements := get_pack_elements(binding)) is not None:
                marked[name] = make_type_pack(map(mark_qualified, elements))
            elif isinstance(binding, Type):
                marked[name] = mark_qualified(binding)
    return marked


def evaluate_return_type(
    declaration: Node, declarator: Node, signature: Node, scope: Scope
) -> QualType:
    trailing = find_child(signature, "trailing_return_type")
    if trailing is None:
        return evaluate_qualtype(declaration, declarator, scope, result=True)
    descriptor = trailing.named_children[0]
    with scope.interpreter.isolate_execution():
        qualtype = evaluate_qualtype(
            descriptor, descriptor.child_by_field_name("declarator"), scope
        )
    # A `return` converts numbers. For any other `decltype`, the body yields a more precise type.
    is_deduced = get_child(descriptor, "type").type == "decltype" and not qualtype.type.is_number
    return QualType(AUTO) if is_deduced else qualtype
