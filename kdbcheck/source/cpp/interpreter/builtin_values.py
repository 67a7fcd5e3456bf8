"""Values that the tree does not declare: library constants and type traits."""

from collections.abc import Callable

from kdbcheck.source.cpp.interpreter.builtin_types import resolve_external_type
from kdbcheck.source.cpp.interpreter.names import External
from kdbcheck.source.cpp.interpreter.scope import Scope
from kdbcheck.source.cpp.interpreter.templates import has_unknown_part
from kdbcheck.source.cpp.symbolic.logic import cast_value
from kdbcheck.source.cpp.symbolic.types import (
    BOOL,
    DOUBLE,
    FLOAT,
    Type,
    make_integer_type,
    make_unknown_type,
)
from kdbcheck.source.cpp.symbolic.values import FALSE, NO_VALUE, TRUE, Const, Value

_CONSTANTS = {"nullopt": NO_VALUE, "none": NO_VALUE}
for _size, _names in ((4, "INT INT32"), (8, "LONG LLONG INT64")):
    _half = 1 << (8 * _size - 1)
    for _name in _names.split():
        _CONSTANTS[f"{_name}_MIN"] = Const(make_integer_type(_size), -_half)
        _CONSTANTS[f"{_name}_MAX"] = Const(make_integer_type(_size), _half - 1)
        _CONSTANTS[f"U{_name}_MAX"] = Const(make_integer_type(_size, signed=False), 2 * _half - 1)
_CONSTANTS["SIZE_MAX"] = _CONSTANTS["npos"] = _CONSTANTS["UINT64_MAX"]
_FLOAT_CONSTANT_TYPES = {
    **dict.fromkeys(("FLT_MAX", "FLT_MIN", "FLT_EPSILON", "INFINITY", "NAN"), FLOAT),
    **dict.fromkeys(("DBL_MAX", "DBL_MIN", "DBL_EPSILON", "M_PI", "M_E", "M_SQRT2"), DOUBLE),
}
_TYPE_PREDICATES: dict[str, Callable[[Type], bool]] = {
    "is_integral": lambda type_: type_.is_integer and type_.kind != "enum",
    "is_floating_point": lambda type_: type_ in (FLOAT, DOUBLE),
    "is_pointer": lambda type_: type_.kind == "pointer",
    "is_enum": lambda type_: type_.kind == "enum",
    "is_signed": lambda type_: type_.kind == "signed" or type_ in (FLOAT, DOUBLE),
    "is_unsigned": lambda type_: type_.kind in ("unsigned", "bool"),
}


def evaluate_external_value(name: External, spelling: str, scope: Scope) -> Value:
    trait = name.outer if name.name == "value" else name
    if isinstance(trait, External) and trait.name.startswith("is_") and trait.template:
        result = _evaluate_type_predicate(trait)
        return (
            scope.interpreter.make_opaque(BOOL, trait)
            if result is None
            else TRUE
            if result
            else FALSE
        )
    if name.name == "value" and (constant := _read_integral_constant(name.outer)) is not None:
        return constant
    type_ = _FLOAT_CONSTANT_TYPES.get(name.name) or make_unknown_type(
        f"`{spelling}` is not declared in the tree"
    )
    return _CONSTANTS.get(name.name) or scope.interpreter.make_opaque(type_, name)


def _read_integral_constant(class_: External | Type | None) -> Value | None:
    """Return the `value` of `class_`, if it is a `std::integral_constant` of a known number."""
    if isinstance(class_, External):
        class_ = resolve_external_type(class_.name, class_.template)
    if class_ is None or class_.kind != "library":
        return None
    match class_.name, class_.arguments:
        case "integral_constant", (Type() as type_, Const() as number) if type_.is_integer:
            return cast_value(number, type_)
        case "bool_constant", (Const() as number,):
            return cast_value(number, BOOL)
    return {"true_type": TRUE, "false_type": FALSE}.get(class_.name)


def _evaluate_type_predicate(trait: External) -> bool | None:
    name = trait.name.removesuffix("_v")
    types = [
        type_ for type_ in trait.template if isinstance(type_, Type) and not has_unknown_part(type_)
    ]
    # A library name may be an alias of any type, and a pointee may be const.
    if name == "is_same" and len(types) == 2:
        kinds = {type_.kind for type_ in types}
        is_imprecise = "library" in kinds or kinds in ({"text"}, {"pointer"}, {"text", "pointer"})
        return None if is_imprecise else types[0] == types[1]
    is_known = name in _TYPE_PREDICATES and len(types) == 1 and types[0].kind != "library"
    return _TYPE_PREDICATES[name](types[0]) if is_known else None
