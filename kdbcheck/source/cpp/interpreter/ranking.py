"""Ranking of implicit conversions, as a range of ranks where the types are not fully known."""

from enum import IntEnum
from typing import NamedTuple

from kdbcheck.source.cpp.interpreter.conversions import BRACED, Argument
from kdbcheck.source.cpp.interpreter.declarators import QualType, decay_type
from kdbcheck.source.cpp.interpreter.lookup import get_base_types
from kdbcheck.source.cpp.interpreter.lvalues import is_mutable_lvalue
from kdbcheck.source.cpp.interpreter.parameters import Parameter
from kdbcheck.source.cpp.interpreter.scope import AUTO, get_type_scope
from kdbcheck.source.cpp.interpreter.templates import Bindings, deduce_arguments, has_unknown_part
from kdbcheck.source.cpp.interpreter.variables import is_scoped
from kdbcheck.source.cpp.symbolic.types import (
    BOOL,
    DOUBLE,
    FLOAT,
    INT,
    UNKNOWN_NUMBER,
    Type,
    make_library_type,
    promote_type,
)
from kdbcheck.source.cpp.symbolic.values import as_integer


class Rank(IntEnum):
    """The kinds of implicit conversion, best first."""

    EXACT = 0
    PROMOTION = 1
    CONVERSION = 2
    USER = 3
    ELLIPSIS = 4
    NONE = 5


class ArgumentInfo(NamedTuple):
    """The properties of an argument that overload resolution uses."""

    type: Type
    is_plain: bool = False  # definitely a non-const variable
    is_zero: bool = False  # perhaps a null pointer constant

    @classmethod
    def from_argument(cls, argument: Argument) -> ArgumentInfo:
        return cls(
            argument.type, is_mutable_lvalue(argument.operand), as_integer(argument.value) == 0
        )


class ConversionRankRange(NamedTuple):
    """The best and the worst rank that passing an argument to a parameter may have."""

    parameter: QualType
    best: Rank
    worst: Rank


_ANY_RANK = (Rank.EXACT, Rank.NONE)
_NOT_VIABLE = (Rank.NONE, Rank.NONE)


def rank_argument(
    parameter: Parameter, argument: ArgumentInfo, deduced: Bindings
) -> ConversionRankRange:
    target = parameter.qualtype
    if parameter.is_pack:
        is_deduced = target.type.kind == "unknown"
        rank = Rank.ELLIPSIS if parameter.is_ellipsis else Rank.EXACT
        return ConversionRankRange(target, rank, rank if is_deduced else Rank.NONE)
    if not target.is_reference or target.type.kind == "pointer":
        argument = argument._replace(type=decay_type(argument.type))
    best, worst = _rank_conversion(target.type, argument, deduced)
    if argument.type.kind == "pointer" == target.type.kind and _is_deduced(target.type.element):
        worst = worst if target.points_to_const or argument.is_zero else best
    if target.is_writable and not (target.is_rvalue and _is_deduced(target.type)):
        is_same_type = target.type == argument.type
        if argument.is_plain and is_same_type and target.is_rvalue:
            best = Rank.NONE
        if (
            not target.is_rvalue
            and target.type.is_number
            and argument.type.is_number
            and not is_same_type
        ):
            best = Rank.NONE
        worst = worst if argument.is_plain and not target.is_rvalue else Rank.NONE
    return ConversionRankRange(target, best, max(best, worst))


def compare_ranks(
    one: ConversionRankRange, other: ConversionRankRange, argument: ArgumentInfo
) -> bool | None:
    """Return True if `one` is definitely better, False if definitely no worse, else None."""
    first, second = one.parameter, other.parameter
    if one.worst < other.best:
        return True
    if first == second and not has_unknown_part(first.type):
        return False
    is_standard = one.worst <= (Rank.CONVERSION if argument.type.is_number else Rank.PROMOTION)
    if one.worst > other.best or not is_standard:
        return None
    if first.is_reference and second.is_reference and first[2:] != second[2:]:
        return True if argument.is_plain and first.is_writable and second.is_const else None
    return False


def _is_deduced(type_: Type) -> bool:
    return type_ == AUTO or isinstance(type_.origin, str)


def _rank_conversion(target: Type, argument: ArgumentInfo, deduced: Bindings) -> tuple[Rank, Rank]:
    source = argument.type
    if source == BRACED:
        return (Rank.EXACT if target.size or target.family == "vector" else Rank.USER), Rank.NONE
    if _is_deduced(target):
        matches = target == AUTO or deduce_arguments(target, source, deduced)
        return (Rank.EXACT, Rank.EXACT) if matches else _NOT_VIABLE
    if source == UNKNOWN_NUMBER and target.kind == "pointer":
        return _NOT_VIABLE
    for class_ in _list_type_and_bases(source):
        if deduce_arguments(target, class_, trial := dict(deduced)):
            deduced.update(trial)
            return (
                _rank_identity_conversion(target)
                if class_ is source
                else (Rank.CONVERSION, Rank.CONVERSION)
            )
    if target == make_library_type("any") and not _is_opaque(source):
        return Rank.USER, Rank.USER
    if _is_opaque(target) or _is_opaque(source):
        return _ANY_RANK
    if target.is_number and source.is_number:
        return _rank_arithmetic_conversion(target, source)
    return _rank_other_conversion(target, argument)


def _list_type_and_bases(type_: Type) -> list[Type]:
    return [
        type_,
        *(ancestor for base in get_base_types(type_) for ancestor in _list_type_and_bases(base)),
    ]


def _is_opaque(type_: Type) -> bool:
    """Return whether `type_` may be any type. A non-template library name may be a typedef."""
    return type_.kind == "unknown" or (type_.kind == "library" and not type_.arguments)


def _rank_identity_conversion(type_: Type) -> tuple[Rank, Rank]:
    """Rank a conversion between types that the model treats as equal.

    All strings are one type here, and so are pointers that differ in `const` or are null.
    """
    if type_.kind == "pointer" or has_unknown_part(type_, placeholders=False):
        return _ANY_RANK
    return Rank.EXACT, Rank.USER if type_.kind == "text" else Rank.EXACT


def _rank_arithmetic_conversion(target: Type, source: Type) -> tuple[Rank, Rank]:
    enum = get_type_scope(source)
    if target.kind == "enum" or (enum and enum.declaration and is_scoped(enum.declaration)):
        return _NOT_VIABLE
    if any(type_.kind == "float" and type_.size == 2 for type_ in (target, source)):
        return Rank.PROMOTION, Rank.NONE  # These are classes in some builds.
    if enum and source.element.size < INT.size and target == INT:
        return Rank.PROMOTION, Rank.CONVERSION  # Its underlying type comes first.
    promotes = target in (promote_type(source), source.element) or (source, target) == (
        FLOAT,
        DOUBLE,
    )
    return (Rank.PROMOTION, Rank.PROMOTION) if promotes else (Rank.CONVERSION, Rank.CONVERSION)


def _rank_other_conversion(target: Type, argument: ArgumentInfo) -> tuple[Rank, Rank]:
    source, kinds = argument.type, {target.kind, argument.type.kind}
    if kinds <= {"text", "pointer"} or target.family == source.family:
        is_imprecise = "text" in kinds or has_unknown_part(target) or has_unknown_part(source)
        same_family = Rank.CONVERSION if "pointer" in kinds else Rank.USER
        return (Rank.EXACT if is_imprecise else same_family), Rank.NONE
    if target == BOOL and source.kind in ("text", "pointer"):
        return Rank.CONVERSION, Rank.CONVERSION if source.kind == "pointer" else Rank.NONE
    if target.kind == "pointer" and argument.is_zero:
        return Rank.CONVERSION, Rank.NONE
    return (Rank.USER, Rank.NONE) if kinds & {"class", "library", "array"} else _NOT_VIABLE
