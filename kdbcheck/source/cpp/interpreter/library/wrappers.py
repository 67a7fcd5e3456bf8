"""Optionals, smart pointers and `any`."""

from kdbcheck.source.cpp.interpreter.calls import FUNCTIONS, METHODS, Call
from kdbcheck.source.cpp.interpreter.conversions import (
    CONSTRUCTORS,
    Construction,
    assign_argument,
    convert_argument,
)
from kdbcheck.source.cpp.interpreter.declarators import decay_type
from kdbcheck.source.cpp.interpreter.escapes import escape_reachable
from kdbcheck.source.cpp.interpreter.lvalues import Operand, dereference_pointer, select_field
from kdbcheck.source.cpp.symbolic.choices import choose_value, read_member
from kdbcheck.source.cpp.symbolic.logic import to_condition
from kdbcheck.source.cpp.symbolic.types import BOOL, make_library_type, make_pointer_type
from kdbcheck.source.cpp.symbolic.values import ABSENT, FALSE, NO_VALUE, TRUE, Symbolic, Value

_SMART_POINTERS = ("shared_ptr", "unique_ptr")


@CONSTRUCTORS("optional")
def _construct_optional(request: Construction) -> Value:
    type_, arguments, scope, _ = request
    if arguments and arguments[0].value.type.name == "optional":
        return arguments[0].value
    if not arguments or arguments[0].value == NO_VALUE:
        return scope.interpreter.make_struct(type_, {"engaged": FALSE, "value": ABSENT})
    if not type_.arguments:
        type_ = make_library_type("optional", decay_type(arguments[0].value.type))
    value = convert_argument(arguments[0], type_.element, scope)
    engaged = Symbolic(BOOL) if arguments[0].value.type.kind == "unknown" else TRUE
    return scope.interpreter.make_struct(type_, {"engaged": engaged, "value": value})


@FUNCTIONS("make_optional")
def _make_optional(call: Call) -> Operand | None:
    request = Construction(
        make_library_type("optional", *call.template), call.arguments, call.scope
    )
    return _construct_optional(request) if len(call.arguments) == 1 else None


@METHODS("optional.emplace")
def _emplace_value(call: Call) -> Operand | None:
    if len(call.arguments) != 1:
        return None
    assign_argument(call.receiver, call.arguments[0], call.scope)
    return _get_optional_value(call)


@METHODS("optional.value", "optional.get", "optional.operator*")
def _get_optional_value(call: Call) -> Operand:
    return select_field(call.receiver, "value", call.receiver.type.element)


@METHODS("optional.has_value", "optional.is_initialized")
def _has_value(call: Call) -> Operand:
    return to_condition(call.this)


@METHODS("optional.value_or")
def _get_value_or_default(call: Call) -> Operand | None:
    if len(call.arguments) != 1:
        return None
    default = convert_argument(call.arguments[0], call.receiver.type.element, call.scope)
    return choose_value(
        to_condition(call.this), read_member(call.this, "value", default.type), default
    )


@METHODS(*(f"{owner}.{name}" for owner in _SMART_POINTERS for name in ("get", "operator*")))
def _get_smart_pointer(call: Call) -> Operand:
    pointer = call.scope.interpreter.make_opaque(
        make_pointer_type(call.receiver.type.element), "get", call.this
    )
    return pointer if call.name == "get" else dereference_pointer(pointer)


@FUNCTIONS("make_shared", "make_unique")
def _make_smart_pointer(call: Call) -> Operand:
    for value in call.values:
        escape_reachable(value)
    return Symbolic(make_library_type(call.name.removeprefix("make_") + "_ptr", *call.template))


@FUNCTIONS("any_cast")
def _call_any_cast(call: Call) -> Operand | None:
    target = call.get_template_type()
    if target is None or not call.values:
        return None
    return call.make_opaque(
        make_pointer_type(target) if call.values[0].type.kind == "pointer" else target
    )
