"""Evaluation of declarators: pointers, references, arrays and functions of a base type."""

from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.attributes import find_attributes
from kdbcheck.source.cpp.frontend.syntax import get_child, get_declarator_chain, has_specifier
from kdbcheck.source.cpp.interpreter.scope import AUTO, Scope
from kdbcheck.source.cpp.symbolic.condition_solver import strip_casts
from kdbcheck.source.cpp.symbolic.types import (
    CONST_REFERENCE,
    MUTABLE_REFERENCE,
    VOID,
    Type,
    make_library_type,
    make_pointer_type,
    make_unknown_type,
    mark_qualified,
    strip_qualifiers,
)

FUNCTION = make_library_type("function")
FUNCTION_POINTER = make_library_type(
    "function", make_unknown_type("the signature of a function pointer")
)


class QualType(NamedTuple):
    """A type with its `const` and reference qualifiers."""

    type: Type
    is_reference: bool = False
    is_const: bool = False
    points_to_const: bool = False
    is_rvalue: bool = False  # `&&`

    @property
    def is_writable(self) -> bool:
        """Whether it is a reference through which its target may change."""
        return self.is_reference and not self.is_const


def evaluate_qualtype(
    declaration: Node, declarator: Node | None, scope: Scope, result: bool = False
) -> QualType:
    """Return the declared type; for a function with `result` set, its return type."""
    type_node = declaration.child_by_field_name("type")
    return _apply_declarators(
        VOID if type_node is None else scope.evaluate_type(type_node),
        declaration,
        declarator,
        scope,
        result,
    )


def evaluate_marked_declarator(declaration: Node, declarator: Node | None, scope: Scope) -> Type:
    """Return the type of an alias or template argument, marked if it may have qualifiers."""
    marked = scope.evaluate_marked_type(get_child(declaration, "type"))
    qualtype = _apply_declarators(
        base := strip_qualifiers(marked), declaration, declarator, scope, result=False
    )
    if qualtype.is_writable:
        return mark_qualified(qualtype.type, MUTABLE_REFERENCE)
    is_exact = marked is base is qualtype.type and not has_specifier(declaration, b"volatile")
    if is_exact and qualtype.is_reference and not qualtype.is_rvalue and base.kind != "pointer":
        return mark_qualified(base, CONST_REFERENCE)
    if (
        qualtype.is_const
        or qualtype.points_to_const
        or has_specifier(declaration, b"const", b"volatile")
    ):
        return mark_qualified(qualtype.type)
    return (
        qualtype.type
        if marked is base
        else marked
        if qualtype.type is base
        else mark_qualified(qualtype.type)
    )


def _apply_declarators(
    type_: Type, declaration: Node, declarator: Node | None, scope: Scope, result: bool
) -> QualType:
    type_node = declaration.child_by_field_name("type")
    is_const, points_to_const = has_specifier(declaration, b"const", b"constexpr"), False
    is_reference = type_node is not None and type_node.text == b"decltype(auto)"
    is_rvalue = False
    if (
        scope.unit.has_attributes
        and not result
        and (attribute := _find_type_attribute(declaration, declarator))
    ):
        type_ = make_unknown_type(f"the attribute `{attribute}` is not modelled")
    for node in get_declarator_chain(declarator):
        kind = node.type.removeprefix("abstract_")
        if kind == "pointer_declarator":
            type_ = (
                type_ if type_ == AUTO or type_.family == "function" else make_pointer_type(type_)
            )
            is_const, points_to_const = has_specifier(node, b"const"), is_const
        elif kind == "reference_declarator":
            is_reference, is_rvalue = True, node.children[0].type == "&&"
        elif kind == "array_declarator":
            size = node.child_by_field_name("size")
            type_ = Type("array", "", 0, (type_, size and strip_casts(scope.evaluate_value(size))))
        elif kind == "function_declarator":
            if result:
                break
            type_ = FUNCTION_POINTER
    return QualType(type_, is_reference, is_const, points_to_const, is_rvalue)


def _find_type_attribute(declaration: Node, declarator: Node | None) -> str | None:
    """Return the name of an attribute that may change the type.

    The alignment of a variable is not part of its type.
    """
    ignored = (
        () if declaration.type in ("type_definition", "type_descriptor") else ("aligned", "packed")
    )
    return next(
        (x.name for x in find_attributes(declaration, declarator) if x.name not in ignored), None
    )


def decay_type(type_: Type) -> Type:
    """Apply array-to-pointer decay if `type_` is a C array."""
    return make_pointer_type(type_.element) if type_.kind == "array" and not type_.name else type_
