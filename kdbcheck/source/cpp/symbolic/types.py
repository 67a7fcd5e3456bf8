"""C++ types, with the sizes that they have on 64-bit Linux."""

from collections.abc import Hashable
from typing import Literal, NamedTuple

Kind = Literal[
    "signed", "unsigned", "bool", "float", "enum", "pointer", "array", "class", "text", "library",
    "void", "unknown",
]  # fmt: skip

_QUALIFIED = "a type with qualifiers"
CONST_REFERENCE = "a reference to const"  # the only marker with exact qualifiers
MUTABLE_REFERENCE = "a reference type is not modelled"


class Type(NamedTuple):
    """A C++ type, without qualifiers."""

    kind: Kind
    name: str = ""  # for an unknown type, why it is unknown
    size: int = 0  # of a scalar
    arguments: tuple[Hashable, ...] = ()  # of a template; or a pointer's or array's element
    origin: Hashable = None  # the scope of a class or enum

    @property
    def is_integer(self) -> bool:
        return self.kind in ("signed", "unsigned", "bool", "enum")

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.kind == "float"

    @property
    def family(self) -> str:
        """The name of a library type, and the kind of any other."""
        return self.name if self.kind == "library" else self.kind

    @property
    def element(self) -> Type:
        return self.get_argument(0)

    @property
    def element_or_unknown(self) -> Type:
        return self if self.kind == "unknown" else self.element

    def get_argument(self, index: int) -> Type:
        argument = self.arguments[index] if 0 <= index < len(self.arguments) else None
        return (
            argument
            if isinstance(argument, Type)
            else make_unknown_type(f"what a {self.family} holds")
        )


def make_unknown_type(reason: str) -> Type:
    return Type("unknown", reason)


def mark_qualified(type_: Type, mark: str = _QUALIFIED) -> Type:
    """Mark `type_` as possibly `const` or a reference. Only aliases and templates keep the mark.

    Comparisons of template arguments treat a marked type as unknown.
    """
    if type_.kind == "unknown" and not type_.arguments:
        return type_
    return Type(
        "unknown",
        MUTABLE_REFERENCE if type_.name == MUTABLE_REFERENCE else mark,
        0,
        (strip_qualifiers(type_),),
    )


def strip_qualifiers(type_: Type) -> Type:
    return type_.element if type_.kind == "unknown" and type_.arguments else type_


def make_integer_type(size: int, signed: bool = True) -> Type:
    return Type("signed" if signed else "unsigned", "", size)


def make_pointer_type(target: Type) -> Type:
    return Type("pointer", "", 8, (target,))


def make_library_type(name: str, *arguments: Hashable) -> Type:
    return Type("library", name, 0, arguments)


VOID = Type("void")
BOOL = Type("bool", "", 1)
CHAR = Type("signed", "char", 1)
INT = make_integer_type(4)
LONG = make_integer_type(8)
SIZE = make_integer_type(8, signed=False)
LONG_LONG = "long long"  # distinguishes it from `long`, which has the same size
HALF = Type("float", "half", 2)
BFLOAT16 = Type("float", "bfloat16", 2)
FLOAT = Type("float", "", 4)
DOUBLE = Type("float", "", 8)
TEXT = Type("text")
STREAM = Type("text", "stream")
POINTER = make_pointer_type(VOID)
# The 16-bit floats are classes, whose operators differ between versions of their libraries.
UNKNOWN_NUMBER = make_unknown_type("the result of arithmetic on a 16-bit float is not modelled")


def promote_type(type_: Type) -> Type:
    if type_.kind == "enum":
        return promote_type(type_.element)
    return INT if type_.is_integer and type_.size < 4 else type_


def compute_arithmetic_type(left: Type, right: Type) -> Type:
    """Apply the usual arithmetic conversions to `left` and `right`."""
    for side in (left, right):
        if not side.is_number:
            return (
                side
                if side.kind == "unknown"
                else make_unknown_type(f"arithmetic on {side.family}")
            )
    floats = [side for side in (left, right) if side.kind == "float"]
    if any(side.size == 2 for side in floats):
        return UNKNOWN_NUMBER
    if floats:
        return max(floats, key=lambda side: side.size)
    sides = promote_type(left), promote_type(right)
    widest = max(sides, key=lambda side: (side.size, side.kind))
    return widest._replace(name=LONG_LONG) if LONG_LONG in (x.name for x in sides) else widest


def wrap_integer(value: int, type_: Type) -> int:
    """Wrap `value` to the range of `type_`."""
    if type_.kind == "bool":
        return int(value != 0)
    if type_.kind not in ("signed", "unsigned"):
        return value
    span = 1 << (8 * type_.size)
    value %= span
    return value - span if type_.kind == "signed" and value >= span // 2 else value
