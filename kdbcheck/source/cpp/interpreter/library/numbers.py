"""Models of numeric functions, mostly only of their result types."""

from kdbcheck.source.cpp.interpreter.calls import FUNCTIONS, Call
from kdbcheck.source.cpp.interpreter.conversions import BracedList
from kdbcheck.source.cpp.interpreter.lvalues import Operand
from kdbcheck.source.cpp.interpreter.names import External
from kdbcheck.source.cpp.symbolic.logic import cast_value, make_arithmetic
from kdbcheck.source.cpp.symbolic.types import (
    DOUBLE,
    FLOAT,
    LONG,
    SIZE,
    Type,
    make_integer_type,
    promote_type,
)
from kdbcheck.source.cpp.symbolic.values import Const

_FLOAT_FUNCTIONS = (
    "ceil floor round trunc sqrt cbrt pow exp exp2 log log2 log10 fabs fmod fmax fmin tanh"
)
_FIXED_RESULT_TYPES = {"strlen": SIZE, "lround": LONG, "llround": LONG}


@FUNCTIONS("min", "max", "lowest", "epsilon", "infinity", "quiet_NaN")
def _call_min_max(call: Call) -> Operand | None:
    if isinstance(call.outer, External) and call.outer.name == "numeric_limits":
        type_ = call.outer.template[0] if call.outer.template else None
        return _get_numeric_limit(call, type_) if isinstance(type_, Type) else None
    values = call.values
    if len(values) == 1 and isinstance(values[0], BracedList):
        values = [argument.value for argument in values[0].arguments]
    if not values or call.name not in ("min", "max"):
        return None
    # Both arguments must have the same type, so a known one determines the other.
    deduced = next(
        (argument.type for argument in values if argument.type.kind != "unknown"), values[0].type
    )
    type_ = call.get_template_type() or deduced
    result = cast_value(values[0], type_)
    for value in values[1:]:
        result = make_arithmetic(type_, call.name, result, cast_value(value, type_))
    return result


def _get_numeric_limit(call: Call, type_: Type) -> Operand:
    if type_.kind not in ("signed", "unsigned"):
        return call.make_opaque(type_)
    top = 1 << (8 * type_.size - (type_.kind == "signed"))
    return Const(type_, top - 1 if call.name == "max" else -top * (type_.kind == "signed"))


@FUNCTIONS("abs", "clamp", "gcd", "lcm")
def _call_type_preserving(call: Call) -> Operand | None:
    is_mixed = len({value.type for value in call.values}) > 1 and call.get_template_type() is None
    if not call.values or is_mixed:
        return None
    type_ = call.get_template_type() or call.values[0].type
    return call.make_opaque(promote_type(type_) if call.name == "abs" else type_)


@FUNCTIONS(*_FLOAT_FUNCTIONS.split())
def _call_float_function(call: Call) -> Operand | None:
    types = {value.type for value in call.values}
    if not all(type_.is_number and type_.size != 2 for type_ in types):
        return None
    if types == {FLOAT}:  # The C function of the same name returns a double.
        is_std = isinstance(call.outer, External) and call.outer.name == "std"
        return call.make_opaque(FLOAT) if is_std else None
    return call.make_opaque(DOUBLE)


@FUNCTIONS(*_FIXED_RESULT_TYPES, *(f"{name}f" for name in _FLOAT_FUNCTIONS.split()))
def _call_fixed_type_function(call: Call) -> Operand:
    return call.make_opaque(_FIXED_RESULT_TYPES.get(call.name, FLOAT))


@FUNCTIONS("bit_cast", "numeric_cast")
def _call_cast_function(call: Call) -> Operand | None:
    type_ = call.get_template_type()
    return None if type_ is None else call.make_opaque(type_)


@FUNCTIONS(*(f"{sign}INT{bits}_C" for sign in ("", "U") for bits in (32, 64)))
def _expand_integer_macro(call: Call) -> Operand | None:
    type_ = make_integer_type(8 if "64" in call.name else 4, signed=call.name[0] != "U")
    return cast_value(call.values[0], type_) if call.values else None


@FUNCTIONS("to_underlying")
def _cast_to_underlying(call: Call) -> Operand | None:
    is_enum = len(call.values) == 1 and call.values[0].type.kind == "enum"
    return cast_value(call.values[0], call.values[0].type.element) if is_enum else None
