"""Binding a function's parameters, and running its body."""

from collections.abc import Callable, Hashable, Sequence

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import find_child
from kdbcheck.source.cpp.interpreter.conversions import Argument, as_class_view, convert_argument
from kdbcheck.source.cpp.interpreter.declarators import QualType
from kdbcheck.source.cpp.interpreter.lookup import is_derived_from
from kdbcheck.source.cpp.interpreter.lvalues import (
    LValue,
    Operand,
    Variable,
    escape_operand,
    havoc_operand,
)
from kdbcheck.source.cpp.interpreter.overloads import Function
from kdbcheck.source.cpp.interpreter.packs import Pack, get_pack_elements
from kdbcheck.source.cpp.interpreter.parameters import Parameter
from kdbcheck.source.cpp.interpreter.scope import AUTO, Scope
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE
from kdbcheck.source.cpp.limits import MAX_CALL_DEPTH
from kdbcheck.source.cpp.symbolic.types import VOID, Type, make_unknown_type, strip_qualifiers
from kdbcheck.source.cpp.symbolic.values import Record, Symbolic, Value, make_unknown

Prologue = Callable[[Scope], None]


def bind_argument(qualtype: QualType, argument: Argument, scope: Scope) -> Operand:
    """Return the operand of a variable or parameter that is initialised with `argument`."""
    operand, target = argument.operand, qualtype.type
    is_object = argument.type.kind == "class"
    if qualtype.is_reference and is_object:
        class_ = argument.type if target == AUTO else target
        if class_ != argument.value.type and is_derived_from(argument.value.type, class_):
            return as_class_view(argument.value if qualtype.is_const else operand, class_)
    if isinstance(operand, LValue):
        if qualtype.is_writable and _may_bind_directly(target, operand.type):
            return operand
        if target == AUTO and operand.holds_references:
            return operand
        if target.kind == "unknown" and target != AUTO and not (target.origin or qualtype.is_const):
            escape_operand(operand)  # The type may be a reference.
    keeps_type = qualtype.is_reference and target == AUTO
    value = argument.value if keeps_type else convert_argument(argument, target, scope)
    class_ = argument.type if target == AUTO else target
    if not qualtype.is_reference and class_.kind == "class" and value.type != class_:
        value = Record(class_, {}, value)  # Object slicing: only the base is copied.
    return as_variable(qualtype, value, scope)


def _may_bind_directly(target: Type, source: Type) -> bool:
    """Return whether a reference binds to the variable itself, not to a converted copy."""
    if "unknown" in (target.kind, source.kind):
        return True
    return target == source if target.is_number else target.family == source.family


def as_variable(qualtype: QualType, value: Value, scope: Scope) -> Operand:
    if qualtype.is_const or value.type.name in scope.interpreter.profile.stateless_classes:
        return value
    exact = qualtype.type.family in ("pointer", "text", "function")
    return Variable(scope.interpreter, value, qualtype.type if exact else value.type)


def bind_parameters(
    parameters: Sequence[Parameter], arguments: Sequence[Argument], scope: Scope
) -> list[Operand]:
    operands: list[Operand] = []
    for index, parameter in enumerate(parameters):
        if parameter.is_pack:
            operands.append(_bind_pack(parameter.qualtype, arguments[index:], scope))
        elif index < len(arguments):
            operands.append(bind_argument(parameter.qualtype, arguments[index], scope))
        elif parameter.default is not None:
            default = Argument.from_operand(scope.evaluate_value(parameter.default))
            operands.append(bind_argument(parameter.qualtype, default, scope))
        else:
            operands.append(Symbolic(parameter.qualtype.type))
    return operands


def _bind_pack(qualtype: QualType, arguments: Sequence[Argument], scope: Scope) -> Pack:
    types = get_pack_elements(qualtype.type) or ()
    if len(types) != len(arguments):
        is_deduced = qualtype.type == AUTO or isinstance(qualtype.type.origin, str)
        types = [AUTO if is_deduced else make_unknown_type("a pack is not understood")] * len(
            arguments
        )
    pairs = zip(types, arguments, strict=True)
    return Pack(
        [
            bind_argument(qualtype._replace(type=strip_qualifiers(type_)), arg, scope)
            for type_, arg in pairs
        ]
    )


def run_body(key: Hashable, body: Node, scope: Scope, prologue: Prologue | None = None) -> Value:
    """Run a function `body` and return its result. `key` identifies it, to bound recursion."""
    interpreter = scope.interpreter
    if interpreter.calls.count(key) > 1 or len(interpreter.calls) >= MAX_CALL_DEPTH:
        interpreter.cut_a_call |= interpreter.run is interpreter.main
        scope.havoc_named_variables(body)
        havoc_operand(scope.this)
        reason = f"calls nest more than {MAX_CALL_DEPTH} deep, or recur"
        return make_unknown(reason) if scope.returns == AUTO else Symbolic(scope.returns)

    def execute_body() -> Value:
        if prologue is not None:
            prologue(scope)
        scope.execute_statement(body)
        if scope.returns != VOID and interpreter.run.exits["return"]:
            interpreter.exit_path(
                "throw"
            )  # A non-void function is assumed not to fall off its end.
        return VOID_VALUE

    interpreter.calls.append(key)
    try:
        result = interpreter.run_and_join_exits("return", execute_body)
    finally:
        interpreter.calls.pop()
    return result if result != VOID_VALUE or scope.returns == AUTO else Symbolic(scope.returns)


def run_function(
    function: Function,
    this: Operand | None,
    operands: Sequence[Operand],
    prologue: Prologue | None = None,
) -> Value:
    names = (parameter.name for parameter in function.parameters)
    scope = function.scope.create_child(dict(zip(names, operands, strict=True)))
    scope.this, scope.returns = this, function.result.type
    body = function.body or find_child(function.declaration.whole, "try_statement")
    key = (function.declaration, function.scope.parent)
    return VOID_VALUE if body is None else run_body(key, body, scope, prologue)
