"""Evaluation of type specifiers and type names."""

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.declarations import DeclKind, ParsedDeclaration
from kdbcheck.source.cpp.frontend.syntax import CLASS_KINDS, get_child, get_node_text, split_name
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.builtin_types import find_builtin_type, resolve_external_type
from kdbcheck.source.cpp.interpreter.conversions import Argument
from kdbcheck.source.cpp.interpreter.declarators import (
    FUNCTION_POINTER,
    evaluate_marked_declarator,
    evaluate_qualtype,
)
from kdbcheck.source.cpp.interpreter.lookup import LookupResult, lookup_unqualified
from kdbcheck.source.cpp.interpreter.lvalues import LValue, read_operand
from kdbcheck.source.cpp.interpreter.names import Entity, External, resolve_marked
from kdbcheck.source.cpp.interpreter.parameters import evaluate_parameters
from kdbcheck.source.cpp.interpreter.scope import AUTO, TYPES, Scope
from kdbcheck.source.cpp.interpreter.templates import instantiate_class
from kdbcheck.source.cpp.interpreter.variables import evaluate_enum_type
from kdbcheck.source.cpp.symbolic.condition_solver import strip_casts
from kdbcheck.source.cpp.symbolic.types import (
    Type,
    make_library_type,
    make_unknown_type,
    mark_qualified,
)
from kdbcheck.source.cpp.symbolic.values import Const, Symbolic


@TYPES("primitive_type", "sized_type_specifier")
def _evaluate_builtin_type(node: Node, scope: Scope) -> Type:
    builtin = scope.interpreter.cache_per_program(
        node, lambda: _find_unshadowed_builtin(get_node_text(node), scope)
    )
    return builtin or _evaluate_named_type(node, scope)


def _find_unshadowed_builtin(name: str, scope: Scope) -> Type | None:
    """Return the built-in type `name`; None if a nearer declaration shadows it.

    The parser treats names such as `int32_t` as keywords, although they can be redeclared.
    """
    nearest = next(lookup_unqualified(name, scope), None) if name.endswith("_t") else None
    if isinstance(nearest, LookupResult) and nearest.enclosing is None:
        first = nearest.declarations[0]  # A global one would have to agree with the standard's.
        nearest = nearest if len(first.path) > 1 and first.unit in scope.unit.visible else None
    if nearest is not None:
        return None
    return find_builtin_type(name) or make_unknown_type(f"`{name}` is not modelled")


@TYPES("type_identifier", "qualified_identifier", "template_type", "dependent_type")
def _evaluate_named_type(node: Node, scope: Scope) -> Type:
    entity = resolve_marked(split_name(node), scope, node)
    type_ = as_type(entity, get_node_text(node))
    return entity.mark_result(type_) if isinstance(entity, External) else type_


def as_type(entity: Entity, spelling: str) -> Type:
    if isinstance(entity, Type):
        return entity
    if isinstance(entity, External):
        if isinstance(entity.outer, Type):
            return make_unknown_type(f"`{spelling}` is not declared in the tree")
        return resolve_external_type(entity.name, entity.template)
    # A constant template argument parses as a type; its value is stored in `origin`.
    value = (
        strip_casts(read_operand(entity)) if isinstance(entity, LValue | Const | Symbolic) else None
    )
    return Type("unknown", f"`{spelling}` is not a type", origin=value)


@TYPES("type_descriptor")
def _evaluate_type_descriptor(node: Node, scope: Scope) -> Type:
    declarator = node.child_by_field_name("declarator")
    if declarator is None or declarator.type != "abstract_function_declarator":
        return evaluate_marked_declarator(node, declarator, scope)
    if declarator.child_by_field_name("declarator") is not None:
        return FUNCTION_POINTER
    parameters = evaluate_parameters(get_child(declarator, "parameters"), scope)
    result = evaluate_qualtype(node, None, scope).type
    return make_library_type("function", result, *(parameter.qualtype for parameter in parameters))


@TYPES("placeholder_type_specifier", "auto")
def _evaluate_auto(node: Node, scope: Scope) -> Type:
    return AUTO


@TYPES("decltype")
def _evaluate_decltype(node: Node, scope: Scope) -> Type:
    with scope.interpreter.enter_unevaluated_context():
        return mark_qualified(
            Argument.from_operand(scope.evaluate_operand(node.named_children[0])).type
        )


@TYPES(*CLASS_KINDS, "enum_specifier")
def _evaluate_inline_definition(node: Node, scope: Scope) -> Type:
    if node.child_by_field_name("name") is not None:
        return scope.evaluate_type(get_child(node, "name"))

    def define_type() -> Type:
        kind = DeclKind.ENUM if node.type == "enum_specifier" else DeclKind.CLASS
        parsed = ParsedDeclaration(
            kind, (*scope.namespace, f"(unnamed at {node.start_byte})"), node
        )
        declaration = Declaration.from_parsed(scope.unit, parsed)
        if kind is DeclKind.ENUM:
            return evaluate_enum_type(declaration, scope, scope)
        return instantiate_class([declaration], scope, (), scope)

    owner = next((outer for outer in scope.walk_outward() if outer.owner), None)
    return scope.interpreter.cache_per_program(
        ("unnamed", scope.unit, node.start_byte, owner), define_type
    )
