"""Names, members, subscripts, casts and the other simple expressions."""

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import (
    UnsupportedError,
    find_child,
    get_child,
    get_node_text,
    split_name,
)
from kdbcheck.source.cpp.interpreter.builtin_values import evaluate_external_value
from kdbcheck.source.cpp.interpreter.call_syntax import (
    NAME_KINDS,
    apply_explicit_cast,
    evaluate_receiver,
)
from kdbcheck.source.cpp.interpreter.calls import Call, FunctionName, call_method
from kdbcheck.source.cpp.interpreter.conversions import (
    Argument,
    construct_value,
    convert_argument,
    evaluate_arguments,
)
from kdbcheck.source.cpp.interpreter.layout import compute_layout
from kdbcheck.source.cpp.interpreter.lookup import lookup_member
from kdbcheck.source.cpp.interpreter.lvalues import (
    Address,
    LValue,
    Operand,
    Variable,
    dereference_pointer,
    escape_operand,
    read_operand,
    select_element,
    write_bytes,
)
from kdbcheck.source.cpp.interpreter.names import (
    Entity,
    External,
    Namespace,
    Overloads,
    resolve_name,
    to_entity,
)
from kdbcheck.source.cpp.interpreter.operators import apply_operator
from kdbcheck.source.cpp.interpreter.packs import lookup_pack
from kdbcheck.source.cpp.interpreter.scope import EXPRESSIONS, Scope
from kdbcheck.source.cpp.interpreter.templates import evaluate_template_argument
from kdbcheck.source.cpp.interpreter.type_names import as_type
from kdbcheck.source.cpp.symbolic.types import BOOL, SIZE, Type, make_unknown_type, strip_qualifiers
from kdbcheck.source.cpp.symbolic.values import Const, Symbolic, make_unknown

_PAIR_MEMBERS = ("first", "second")


@EXPRESSIONS(*NAME_KINDS, "type_identifier", "field_identifier")
def _evaluate_name(node: Node, scope: Scope) -> Operand:
    local = scope.lookup_local(get_node_text(node))  # Fast path: most names are locals.
    if isinstance(local, LValue | Symbolic | Const):
        return local
    return as_operand(resolve_name(node, scope), node, scope)


def as_operand(entity: Entity, node: Node, scope: Scope) -> Operand:
    if isinstance(entity, Overloads):
        return FunctionName(entity)
    if isinstance(entity, External):
        return evaluate_external_value(entity, get_node_text(node), scope)
    if isinstance(entity, Type | Namespace):
        return scope.interpreter.make_opaque(
            make_unknown_type(f"`{get_node_text(node)}` has no value"), entity
        )
    return entity


@EXPRESSIONS("this")
def _evaluate_this(node: Node, scope: Scope) -> Operand:
    if scope.this is None:
        raise UnsupportedError("`this` with no object")
    return Address(scope.this)


@EXPRESSIONS("field_expression")
def _evaluate_member_access(node: Node, scope: Scope) -> Operand:
    receiver, name = evaluate_receiver(node, scope), split_name(get_child(node, "field"))[-1].name
    if find_child(node, ".*"):
        escape_operand(receiver)
        return make_unknown(f"which member `{name}` points to is not known")
    type_ = receiver.type
    if type_.name == "pair" and name in _PAIR_MEMBERS:
        index = _PAIR_MEMBERS.index(name)
        return select_element(receiver, Const(SIZE, index), type_.get_argument(index))
    member = lookup_member(type_, name)
    if member is not None:
        return as_operand(to_entity(member, (), scope, receiver), node, scope)
    reason = type_.name if type_.kind == "unknown" else f"`{type_.name}` has no known `{name}`"
    return scope.interpreter.make_opaque(
        make_unknown_type(reason), ("member", name), read_operand(receiver)
    )


@EXPRESSIONS("subscript_expression")
def _evaluate_subscript(node: Node, scope: Scope) -> Operand:
    receiver = scope.evaluate_operand(get_child(node, "argument"))
    indices = evaluate_arguments(get_child(node, "indices"), scope)
    if receiver.type.kind == "pointer" and len(indices) == 1:
        return dereference_pointer(apply_operator("+", read_operand(receiver), indices[0].value))
    return call_method(Call(scope, node, "operator[]", indices, receiver=receiver))


@EXPRESSIONS("parenthesized_expression", "comma_expression")
def _evaluate_comma_list(node: Node, scope: Scope) -> Operand:
    if not node.named_children:
        raise UnsupportedError("empty brackets")
    return [scope.evaluate_operand(expression) for expression in node.named_children][-1]


@EXPRESSIONS("cast_expression")
def _evaluate_cast(node: Node, scope: Scope) -> Operand:
    value, type_ = get_child(node, "value"), scope.evaluate_type(get_child(node, "type"))
    if isinstance(type_.origin, Const | Symbolic):  # `(a) - b` parses as a cast of `-b`.
        operator = value.child_by_field_name("operator")
        if operator is None or value.type not in ("unary_expression", "pointer_expression"):
            raise UnsupportedError("a cast to what is no type")
        return apply_operator(
            operator.type, type_.origin, scope.evaluate_value(get_child(value, "argument"))
        )
    return apply_explicit_cast(
        Argument.from_operand(scope.evaluate_operand(value), value),
        type_,
        scope,
        get_child(node, "type"),
    )


@EXPRESSIONS("compound_literal_expression")
def _evaluate_compound_literal(node: Node, scope: Scope) -> Operand:
    type_node = get_child(node, "type")
    is_name = type_node.type != "type_descriptor" and type_node.type != "primitive_type"
    entity = (
        resolve_name(type_node, scope)
        if is_name and type_node.type != "decltype"
        else scope.evaluate_type(type_node)
    )
    if isinstance(entity, External) and entity.name.startswith("is_"):
        return evaluate_external_value(entity, get_node_text(type_node), scope)
    return convert_argument(
        Argument.from_operand(scope.evaluate_value(get_child(node, "value"))),
        as_type(entity, get_node_text(type_node)),
        scope,
    )


@EXPRESSIONS("sizeof_expression", "alignof_expression")
def _evaluate_sizeof(node: Node, scope: Scope) -> Operand:
    inner = node.named_children[0]
    if find_child(node, "..."):
        pack = lookup_pack(get_node_text(inner), scope)
        return Symbolic(SIZE) if pack is None else Const(SIZE, len(pack))
    while inner.type == "parenthesized_expression":
        inner = inner.named_children[0]
    with scope.interpreter.enter_unevaluated_context():
        entity: Entity = (
            resolve_name(inner, scope)
            if inner.type in NAME_KINDS
            else scope.evaluate_operand(inner)
            if inner.type in EXPRESSIONS
            else evaluate_template_argument(inner, scope)
        )
    if isinstance(entity, External | Overloads | Namespace):
        entity = as_type(entity, get_node_text(inner))
    type_ = strip_qualifiers(entity) if isinstance(entity, Type) else entity.type
    try:
        layout = compute_layout(type_)
    except UnsupportedError:
        return scope.interpreter.make_opaque(SIZE, (node.type, type_))
    return Const(SIZE, layout.size if node.type == "sizeof_expression" else layout.alignment)


@EXPRESSIONS("new_expression")
def _evaluate_new(node: Node, scope: Scope) -> Operand:
    argument_list = node.child_by_field_name("arguments")
    arguments = evaluate_arguments(argument_list, scope) if argument_list else []
    if node.child_by_field_name("declarator"):
        raise UnsupportedError("a new array")
    instance = construct_value(scope.evaluate_type(get_child(node, "type")), arguments, scope)
    if placement := node.child_by_field_name("placement"):
        for argument in evaluate_arguments(placement, scope):
            write_bytes(argument.operand, instance)
    return Address(Variable(scope.interpreter, instance))


@EXPRESSIONS("requires_expression")
def _evaluate_requires(node: Node, scope: Scope) -> Operand:
    return Symbolic(BOOL)
