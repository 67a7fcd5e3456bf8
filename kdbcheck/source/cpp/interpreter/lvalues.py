"""Lvalues: variables, their fields and elements, and pointers to them."""

from collections.abc import Iterator
from dataclasses import dataclass

from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.symbolic.choices import (
    choose_value,
    read_member,
    replace_member,
    select_part,
)
from kdbcheck.source.cpp.symbolic.condition_solver import strip_casts
from kdbcheck.source.cpp.symbolic.sequences import as_items, read_element, replace_element
from kdbcheck.source.cpp.symbolic.types import SIZE, Type, make_pointer_type
from kdbcheck.source.cpp.symbolic.values import (
    ABSENT,
    ZERO,
    Const,
    Indirect,
    Items,
    Symbolic,
    SymbolicTerm,
    Value,
    as_integer,
    match_operands,
)

_INDIRECT_FAMILIES = (
    "pointer",
    "class",
    "unknown",
    "back_inserter",
)  # families that may refer to a variable


class LValue:
    """An assignable location. It is not an `ABC`, whose `isinstance` would slow every step."""

    type: Type
    is_plain = True  # It is definitely neither const nor a temporary.
    holds_references = False  # A copy of it refers to the same variables.

    def load(self) -> Value:
        raise NotImplementedError

    def store(self, value: Value) -> None:
        raise NotImplementedError


Operand = LValue | Value


def read_operand(operand: Operand) -> Value:
    return operand.load() if isinstance(operand, LValue) else operand


def havoc_operand(operand: Operand | None) -> None:
    """Make a variable unknown, since code that is not modelled may have changed it."""
    if isinstance(operand, LValue):
        operand.store(Symbolic(operand.type))


def escape_operand(operand: Operand | None) -> None:
    """Make `operand` permanently unknown, since a reference to it is no longer tracked."""
    havoc_operand(operand)
    if isinstance(operand, ReferenceView):
        escape_operand(operand.target)
    elif isinstance(operand, Variable):
        operand.has_escaped = True
    elif isinstance(operand, _Field):
        root, path = _get_access_path(operand)
        if isinstance(root, Variable):
            root.escaped_fields += (path,)


def _get_access_path(operand: Operand) -> tuple[Operand, tuple[str, ...]]:
    """Return the root object of `operand`, and the field names from that root to `operand`."""
    if isinstance(operand, ReferenceView):
        return _get_access_path(operand.target)
    if not isinstance(operand, _Field):
        return operand, ()
    root, path = _get_access_path(operand.whole)
    return root, (*path, operand.name)


class Variable(LValue):
    """A variable, whose value depends on the path."""

    escaped_fields: tuple[tuple[str, ...], ...] = ()  # These stay unknown, whatever is stored.

    def __init__(self, interpreter: Interpreter, value: Value, type_: Type | None = None) -> None:
        self.type = type_ or value.type
        self.has_escaped = False
        self._interpreter = interpreter
        self._slot = interpreter.allocate_slot(value)

    def load(self) -> Value:
        if self.has_escaped:
            return Symbolic(self.type)
        run = self._interpreter.run
        value = run.state.written.get(self._slot)
        if value is not None:
            return value
        return self._slot.initial if self._slot.writer in (None, run) else Symbolic(self.type)

    def store(self, value: Value) -> None:
        run = self._slot.writer = self._interpreter.run
        run.state.written[self._slot] = value


@dataclass
class ReferenceView(LValue):
    """An object accessed through a reference: possibly as const, or as one of its bases."""

    target: Operand
    type: Type
    is_plain: bool = False

    def load(self) -> Value:
        return read_operand(self.target)

    def store(self, value: Value) -> None:
        if isinstance(self.target, LValue):
            self.target.store(value)


@dataclass
class _Field(LValue):
    whole: LValue
    name: str
    type: Type

    def __post_init__(self) -> None:
        self.is_plain = self.whole.is_plain

    def load(self) -> Value:
        value = read_member(self.whole.load(), self.name, self.type)
        return Symbolic(self.type) if value is ABSENT and self.type.size else value

    def store(self, value: Value) -> None:
        root, path = _get_access_path(self)
        if isinstance(root, Variable) and path in root.escaped_fields:
            value = Symbolic(self.type)
        self.whole.store(replace_member(self.whole.load(), self.name, value))


@dataclass
class _Element(LValue):
    whole: LValue
    index: Value
    type: Type

    def __post_init__(self) -> None:
        self.is_plain = self.whole.is_plain

    def load(self) -> Value:
        return read_element(self.whole.load(), self.index, self.type)

    def store(self, value: Value) -> None:
        items = as_items(self.whole.load())
        if items is None:
            havoc_operand(self.whole)
        else:
            self.whole.store(replace_element(items, self.index, value))


@dataclass
class ConditionalLValue(LValue):
    """The lvalue `condition ? yes : no`."""

    condition: Value
    yes: Operand
    no: Operand

    def __post_init__(self) -> None:
        self.type = self.yes.type
        self.is_plain = is_mutable_lvalue(self.yes) and is_mutable_lvalue(self.no)

    def load(self) -> Value:
        return choose_value(self.condition, read_operand(self.yes), read_operand(self.no))

    def store(self, value: Value) -> None:
        if isinstance(self.yes, LValue):
            self.yes.store(choose_value(self.condition, value, self.yes.load()))
        if isinstance(self.no, LValue):
            self.no.store(choose_value(self.condition, self.no.load(), value))


def is_mutable_lvalue(operand: Operand | None) -> bool:
    return isinstance(operand, LValue) and operand.is_plain


def select_field(aggregate: Operand, name: str, type_: Type) -> Operand:
    if isinstance(aggregate, ReferenceView) and not isinstance(aggregate.target, LValue):
        aggregate = aggregate.target
    return (
        _Field(aggregate, name, type_)
        if isinstance(aggregate, LValue)
        else read_member(aggregate, name, type_)
    )


def select_element(sequence: Operand, index: Value, type_: Type) -> Operand:
    if isinstance(sequence, LValue):
        return _Element(sequence, index, type_)
    return read_element(sequence, index, type_)


class Address(Indirect):
    """A pointer whose target is known."""

    __slots__ = ("target",)

    def __init__(self, target: Operand) -> None:
        super().__init__(make_pointer_type(target.type), read_operand(target))
        self.target = target


class IteratorValue(Indirect):
    """An iterator."""

    __slots__ = ("index", "sequence")

    def __init__(self, sequence: Operand, index: Value) -> None:
        super().__init__(make_pointer_type(sequence.type.element), read_operand(sequence))
        self.sequence = sequence
        self.index = index


def dereference_pointer(pointer: Value) -> Operand:
    type_ = pointer.type.element_or_unknown
    if isinstance(pointer, Address):
        return pointer.target
    if isinstance(pointer, IteratorValue):
        return select_element(pointer.sequence, pointer.index, type_)
    choice = match_operands(pointer, "choice")
    if any(isinstance(side, Address | IteratorValue) for side in choice):
        return ConditionalLValue(
            choice[0], dereference_pointer(choice[1]), dereference_pointer(choice[2])
        )
    return select_part(
        pointer, type_, "deref", ZERO, lambda resolved: read_operand(dereference_pointer(resolved))
    )


def as_pointer(operand: Operand) -> Operand:
    """Decay a writable C array to a pointer that still refers to it."""
    is_array = isinstance(operand, LValue) and operand.type[:2] == ("array", "")
    return IteratorValue(operand, Const(SIZE, 0)) if is_array else operand


def iter_pointer_targets(value: Value) -> Iterator[Operand]:
    """Yield the targets of `value`: a pointer or iterator, one derived from it, or a list."""
    pending, seen = [value], set()
    while pending:
        current = pending.pop()
        if isinstance(current, Address):
            yield current.target.whole if isinstance(current.target, _Element) else current.target
        elif isinstance(current, IteratorValue):
            yield current.sequence
        elif isinstance(current, Items) and current.type.element_or_unknown.kind == "pointer":
            pending += (item.value for item in current.items)
        elif isinstance(current, SymbolicTerm) and current not in seen:
            seen.add(current)
            is_derived = current.type.kind == "pointer" and current.operator in ("+", "-")
            if is_derived or current.operator in ("cast", "choice", "deref", "field"):
                pending += (x for x in current.operands if x.type.family in _INDIRECT_FAMILIES)


def havoc_targets(value: Value) -> None:
    """Make unknown the targets of the pointer or iterator `value`."""
    for target in iter_pointer_targets(value):
        havoc_operand(target)


def write_bytes(pointer: Operand, value: Value) -> None:
    """Write the bytes of `value` to `pointer`. A buffer stores it as the field `@offset`."""
    destination = read_operand(as_pointer(pointer))
    if isinstance(destination, IteratorValue) and isinstance(destination.sequence, LValue):
        offset = as_integer(strip_casts(destination.index))
        if offset is not None and destination.type.element.size == 1:
            destination.sequence.store(
                replace_member(destination.sequence.load(), f"@{offset}", value)
            )
            return
    havoc_targets(destination)
