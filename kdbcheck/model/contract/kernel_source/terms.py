"""Facts that depend on compile options, as a table of terms, and their values.

A term refers to earlier terms by index. Its value is a number, a text, a type's layout, a
list of parameters, or None for unknown. This table describes `void k(INDEX n)`, where `INDEX` has
8 bytes under `-DWIDE=1` and else 4:

    [["value", "WIDE"], ["const", 8], ["const", 4], ["if", null, 0, 1, 2],
     ["scalar", "integer", 3], ["arg", "n", 4], ["args", null, 5]]

const                     Its literal.
defined, value, spelling  Of the option that the literal names: 1 or 0; its number, or 0; its text,
                          or the name itself.
if, not, and, or, + - ... As in C. With an unknown condition, `if` has a value when both branches
                          agree.
within                    A number, if it lies between the other two operands.
converted                 A number, if the integer type that follows can represent it.
join, digits, number      Two texts joined; a number as text; a text as a number.
select                    The operand whose index in the literal's comma-separated list the first
                          operand names.
scalar, pointer           A type of that size and alignment. A scalar's literal is its value class.
array, aligned            From a type and a count; from a type and an alignment.
struct, union             From a list of members.
decayed                   The first operand, or the second if the first is an array.
arg                       An argument named by the literal, from its type and, in assembly, offset.
args                      Lists of arguments joined.
unknown                   Unknown. Its literal is the index of its cause in the kernel file.
any other                 Unknown.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

from kdbcheck.model.signature import Arg, ArgKind, Signature, StructField, ValueClass, align_up
from kdbcheck.model.signature.fields import MAX_FIELDS
from kdbcheck.support.c_integers import BINARY_OPS, fold_binary, parse_integer_literal


class Term(NamedTuple):
    """An operation on a literal and on earlier terms of its table."""

    op: str
    literal: str | int | None = None
    operands: tuple[int, ...] = ()


@dataclass(frozen=True)
class TypeLayout:
    """The size and alignment of a kernel-side type."""

    size: int
    alignment: int
    kind: ArgKind = ArgKind.VALUE
    value_class: ValueClass | None = None
    fields: tuple[StructField, ...] = ()  # of a struct or an array, when they are known
    is_array: bool = False


@dataclass(frozen=True)
class KernelParameter:
    """A parameter of a kernel, or a member of a struct."""

    name: str | None
    layout: TypeLayout
    offset: int | None = None  # None for the next aligned offset


class Unset:
    """The setting of an option that the command line does not specify."""


UNSET = Unset()
type Setting = str | Unset | None  # None when it is not known
type Value = int | str | TypeLayout | tuple[KernelParameter, ...] | None

# These read the option that their literal names.
OPTION_OPS = frozenset({"defined", "value", "spelling"})
# The assembler's symbols for the device, which count as options: gfx90a is 9, 0 and 10.
DEVICE_OPTIONS = tuple(f".amdgcn.gfx_generation_{part}" for part in ("number", "minor", "stepping"))
_MAX_TEXT = 4096
_VALUE_CLASSES = {member.value: member for member in ValueClass}


@lru_cache(maxsize=4096)
def parse_integer(text: str) -> int | None:
    """Parse a C integer literal of at most 64 bits, with any sign and parentheses."""
    return _discard_overflow(parse_integer_literal(text.strip("() ")))


def apply_binary_op(op: str, left: int, right: int) -> int | None:
    """Apply one of `BINARY_OPS`; None if the result is undefined or exceeds 64 bits."""
    return _discard_overflow(fold_binary(op, left, right))


def _discard_overflow(number: int | None) -> int | None:
    return None if number is None or abs(number) >= 2**64 else number


def evaluate_terms(terms: Sequence[Term], order: Iterable[int]) -> dict[int, Value]:
    """Return the values that are the same under any options.

    `order` must be ascending, and must include the operands of its terms.
    """
    values: dict[int, Value] = {}
    for index in order:
        op, literal, operands = terms[index]
        values[index] = _apply_op(op, literal, [values[operand] for operand in operands])
    return values


def apply_settings(
    terms: Sequence[Term],
    order: Iterable[int],
    initial_values: Mapping[int, Value],
    settings: Mapping[str, Setting],
) -> dict[int, Value]:
    """Return `initial_values` updated for `settings`, re-evaluating only terms with a new input."""
    values, newly_resolved = dict(initial_values), set[int]()
    for index in order:
        if values[index] is not None:
            continue
        op, literal, operands = terms[index]
        if op in OPTION_OPS:
            values[index] = _evaluate_option(op, str(literal), settings.get(str(literal)))
        elif not newly_resolved.isdisjoint(operands):
            values[index] = _apply_op(op, literal, [values[operand] for operand in operands])
        if values[index] is not None:
            newly_resolved.add(index)
    return values


def list_reachable_terms(terms: Sequence[Term], roots: Sequence[int]) -> list[int]:
    """List the terms that the roots depend on, and the roots, in ascending order."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        unvisited = set(terms[pending.pop()].operands) - seen
        seen |= unvisited
        pending += unvisited
    return sorted(seen)


def build_signature(parameters: Value) -> Signature | None:
    """Lay out a list of parameters; None if the value is not one."""
    if not isinstance(parameters, tuple):
        return None
    args: list[Arg] = []
    for parameter in parameters:
        layout, offset = parameter.layout, parameter.offset
        if offset is None:
            offset = align_up(args[-1].end if args else 0, layout.alignment)
        arg = Arg(offset, layout.size, layout.kind, parameter.name, layout.value_class)
        args.append(_attach_fields(arg, layout.fields) if layout.fields else arg)
    return Signature(tuple(args))


def _attach_fields(arg: Arg, fields: tuple[StructField, ...]) -> Arg:
    first = fields[0]
    # Clang passes a struct that is nothing but a pointer as that pointer.
    if len(fields) == 1 and first.kind is ArgKind.POINTER and first.size == arg.size:
        return replace(arg, kind=ArgKind.POINTER, form=None, fields=fields)
    return replace(arg, fields=fields)


def _evaluate_option(op: str, name: str, setting: Setting) -> Value:
    if setting is None:
        return None
    if isinstance(setting, Unset):
        return name if op == "spelling" else 0
    text = setting or "1"  # the value of a bare -DNAME
    return 1 if op == "defined" else text if op == "spelling" else parse_integer(text)


def _apply_op(op: str, literal: str | int | None, values: list[Value]) -> Value:
    match op, values:
        case "const", []:
            return literal
        case "if", [condition, then, otherwise]:
            if isinstance(condition, int):
                return then if condition else otherwise
            return then if then == otherwise else None
        case "not", [int(number)]:
            return int(not number)
        case "and", _:
            return 0 if 0 in values else None if None in values else 1
        case "or", _:
            return 1 if any(values) else None if None in values else 0
        case _, [int(left), int(right)] if op in BINARY_OPS:
            return apply_binary_op(op, left, right)
        case "within", [int(number), int(minimum), int(maximum)]:
            return number if minimum <= number <= maximum else None
        case "converted", [int(number), TypeLayout(size, value_class=ValueClass.INTEGER)]:
            # A layout does not show a sign, nor that a byte is a bool.
            return number if 0 <= number < (2 if size == 1 else 2 ** (8 * size - 1)) else None
        case "join", [str(start), str(end)] if len(start) + len(end) <= _MAX_TEXT:
            return start + end
        case "digits", [int(number)]:
            return str(number)
        case "number", [str(text)]:
            return parse_integer(text)
        case "select", [str(key), *cases] if isinstance(literal, str):
            return dict(zip(literal.split(","), cases, strict=False)).get(key)
    return _apply_type_op(op, literal, values)


def _apply_type_op(op: str, literal: str | int | None, values: list[Value]) -> Value:
    name = None if literal is None else str(literal)
    match op, values:
        case "pointer", [int(size)] if size > 0:
            return TypeLayout(size, size, ArgKind.POINTER)
        case "scalar", [int(size)] if size > 0:
            return TypeLayout(size, size, value_class=_VALUE_CLASSES.get(name or ""))
        case "array", [TypeLayout() as element, int(count)] if 0 < count * element.size < 2**32:
            return replace(_lay_out_array(element, count), is_array=True)
        case "decayed", [TypeLayout() as layout, pointer]:
            return pointer if layout.is_array else layout
        case "aligned", [TypeLayout() as layout, int(min_alignment)] if min_alignment > 0:
            alignment = max(layout.alignment, min_alignment)
            return replace(layout, size=align_up(layout.size, alignment), alignment=alignment)
        case "struct" | "union", [tuple(members)]:
            return _lay_out_record(members, is_union=op == "union")
        case "arg", [TypeLayout() as layout]:
            return (KernelParameter(name, layout),)
        case "arg", [TypeLayout() as layout, int(offset)] if offset >= 0:
            return (KernelParameter(name, layout, offset),)
        case "args", _:
            lists = [value for value in values if isinstance(value, tuple)]
            if len(lists) == len(values) and sum(map(len, lists)) <= _MAX_TEXT:
                return tuple(parameter for parameters in lists for parameter in parameters)
    return None


def _lay_out_array(element: TypeLayout, count: int) -> TypeLayout:
    fields = _flatten_member(element, "", 0)
    if len(fields) == 1 and not fields[0].name and fields[0].end == element.size:
        row, dimensions = fields[0], fields[0].inner_dimensions
        if element.is_array and row.count * count > 1:
            dimensions = (row.count // prod(dimensions), *dimensions)
        fields = [replace(row, count=row.count * count, inner_dimensions=dimensions)]
    elif len(fields) * count <= MAX_FIELDS:
        starts = enumerate(range(0, element.size * count, element.size))
        fields = [
            field for i, start in starts for field in _flatten_member(element, f"[{i}]", start)
        ]
    else:
        fields = []
    return _make_aggregate_layout(element.size * count, element.alignment, fields)


def _lay_out_record(members: tuple[KernelParameter, ...], is_union: bool) -> TypeLayout | None:
    if not members:
        return None  # An empty struct takes a byte or none, by language and compiler.
    end, member_fields = 0, []
    for member in members:
        start = 0 if is_union else align_up(end, member.layout.alignment)
        end = max(end, start + member.layout.size)
        member_fields.append(_flatten_member(member.layout, member.name or "", start))
    alignment = max(member.layout.alignment for member in members)
    fields = [field for group in member_fields for field in group] if all(member_fields) else []
    return _make_aggregate_layout(align_up(end, alignment), alignment, fields)


def _make_aggregate_layout(size: int, alignment: int, fields: Sequence[StructField]) -> TypeLayout:
    kept = tuple(fields) if len(fields) <= MAX_FIELDS else ()
    return TypeLayout(size, alignment, ArgKind.VALUE, ValueClass.STRUCT, kept)


def _flatten_member(layout: TypeLayout, name: str, start: int) -> list[StructField]:
    """Return the fields of the member `name` at offset `start`; empty if they are unknown."""
    if layout.value_class is not ValueClass.STRUCT:
        return [StructField(name, start, layout.size, layout.kind, layout.value_class)]
    return [
        replace(field, name=_join_member_path(name, field.name), offset=start + field.offset)
        for field in layout.fields
    ]


def _join_member_path(outer: str, inner: str) -> str:
    return f"{outer}.{inner}" if outer and inner[:1] not in ("", "[") else outer + inner
