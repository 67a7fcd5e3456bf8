"""Evaluation of call expressions: calls of functions, methods and objects, and casts."""

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import (
    NamePart,
    UnsupportedError,
    get_child,
    has_specifier,
    split_name,
)
from kdbcheck.source.cpp.interpreter.calls import (
    REPLACED_FUNCTIONS,
    Call,
    FunctionName,
    call_entity,
    call_method,
    call_operand,
    call_overloads,
    dereference,
)
from kdbcheck.source.cpp.interpreter.conversions import (
    Argument,
    as_class_view,
    construct_value,
    convert_argument,
    evaluate_arguments,
)
from kdbcheck.source.cpp.interpreter.function_lookup import extend_overloads
from kdbcheck.source.cpp.interpreter.lookup import is_derived_from
from kdbcheck.source.cpp.interpreter.lvalues import LValue, Operand, ReferenceView, escape_operand
from kdbcheck.source.cpp.interpreter.names import Overloads, evaluate_part_arguments, resolve_parts
from kdbcheck.source.cpp.interpreter.scope import EXPRESSIONS, Scope
from kdbcheck.source.cpp.symbolic.types import Type
from kdbcheck.source.cpp.symbolic.values import Record, force_value

NAME_KINDS = ("identifier", "qualified_identifier", "template_function")
_CASTS = frozenset(("static_cast", "reinterpret_cast", "const_cast", "dynamic_cast"))


@EXPRESSIONS("call_expression")
def _evaluate_call(node: Node, scope: Scope) -> Operand:
    callee, argument_list = get_child(node, "function"), get_child(node, "arguments")
    if callee.type == "field_expression":
        receiver, parts = evaluate_receiver(callee, scope), split_name(get_child(callee, "field"))
        arguments, template = (
            evaluate_arguments(argument_list, scope),
            evaluate_part_arguments(parts[-1], scope),
        )
        call = Call(scope, node, parts[-1].name, arguments, template, receiver)
        if len(parts) > 1:  # `object.Base::f()`
            return call_entity(
                resolve_parts(parts, scope), call._replace(is_qualified=True), receiver
            )
        return call_method(call)
    access = callee.named_children[0] if callee.type == "parenthesized_expression" else callee
    if access.type == "field_expression" and get_child(access, "operator").type.endswith("*"):
        return _call_through_member_pointer(
            access, Call(scope, node, "", evaluate_arguments(argument_list, scope))
        )
    if access is not callee and access.type in NAME_KINDS:  # `(T)(x)`, and `(std::max)(a, b)`
        callee = access
    if callee.type == "primitive_type":
        return construct_value(
            scope.evaluate_type(callee), evaluate_arguments(argument_list, scope), scope
        )
    if callee.type not in NAME_KINDS:
        callable_ = scope.evaluate_operand(callee)
        return call_operand(
            Call(scope, node, "", evaluate_arguments(argument_list, scope), (), callable_)
        )
    parts = split_name(callee)
    if parts[0].name in _CASTS and parts[0].arguments and argument_list.named_child_count == 1:
        target, inner = scope.evaluate_type(parts[0].arguments[0]), argument_list.named_children[0]
        argument = Argument.from_operand(scope.evaluate_operand(inner), inner)
        return apply_explicit_cast(argument, target, scope, parts[0].arguments[0])
    return _call_by_name(
        parts, Call(scope, node, parts[-1].name, evaluate_arguments(argument_list, scope))
    )


def _call_through_member_pointer(access: Node, call: Call) -> Operand:
    method = force_value(call.scope.evaluate_value(get_child(access, "field")))
    if not isinstance(method, FunctionName):
        raise UnsupportedError("a pointer to an unknown member")
    return call_overloads(method.overloads, evaluate_receiver(access, call.scope), call)


def evaluate_receiver(access: Node, scope: Scope) -> Operand:
    """Evaluate the left operand of the `.` or `->` in `access`."""
    operand = scope.evaluate_operand(get_child(access, "argument"))
    if get_child(access, "operator").type.startswith("."):
        return operand
    return dereference(operand, access, scope)


def _call_by_name(parts: tuple[NamePart, ...], call: Call) -> Operand:
    scope, last = call.scope, parts[-1]
    if last.name in REPLACED_FUNCTIONS:
        result = REPLACED_FUNCTIONS[last.name](
            call._replace(template=evaluate_part_arguments(last, scope))
        )
        if result is not None:
            return result
    entity = resolve_parts(parts, scope)
    if len(parts) == 1 and isinstance(entity, Overloads):
        types = [argument.type for argument in call.arguments]
        entity = extend_overloads(entity, last.name, types, call.node, scope)
    return call_entity(entity, call._replace(is_qualified=len(parts) > 1), scope.this)


def apply_explicit_cast(argument: Argument, target: Type, scope: Scope, type_node: Node) -> Operand:
    if (type_node.text or b"").endswith(b"&") and isinstance(argument.operand, LValue):
        if target == argument.type:
            return ReferenceView(argument.operand, target)
        if target.kind != "class" and not has_specifier(type_node, b"const"):
            escape_operand(argument.operand)
    if target.kind == "class" == argument.type.kind and target != argument.type:
        if is_derived_from(argument.value.type, target):
            return as_class_view(argument.operand, target)
        is_record = isinstance(argument.value, Record)
        return (
            argument.operand
            if is_record
            else scope.interpreter.make_opaque(target, "as", argument.value)
        )
    return convert_argument(argument, target, scope)
