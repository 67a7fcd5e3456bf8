"""Reading and writing sequences whose elements may have been added under conditions."""

from collections.abc import Callable, Iterator

from kdbcheck.source.cpp.symbolic.choices import choose_value, select_part
from kdbcheck.source.cpp.symbolic.logic import (
    cast_value,
    make_and,
    make_arithmetic,
    make_equal,
    make_less,
    negate,
)
from kdbcheck.source.cpp.symbolic.types import SIZE, Type
from kdbcheck.source.cpp.symbolic.values import (
    ABSENT,
    FALSE,
    TRUE,
    ZERO,
    Const,
    Item,
    Items,
    Symbolic,
    Value,
    as_integer,
    force_value,
    make_term,
    match_operands,
    may_any_launch,
)


class GeneratedSequence(Symbolic):
    """A sequence whose elements are computed from their index."""

    __slots__ = ("at", "size")

    def __init__(self, type_: Type, size: Value, get_element: Callable[[Value], Value]) -> None:
        super().__init__(type_, may_any_launch([get_element(ZERO)]))
        self.size = size
        self.at = get_element


def as_items(sequence: Value) -> Items | None:
    sequence = force_value(sequence)
    if choice := match_operands(sequence, "choice"):
        yes, no = (as_items(side) for side in choice[1:])
        if ABSENT in choice[1:]:
            return yes or no
        sequence = sequence if yes is None or no is None else choose_value(choice[0], yes, no)
    return sequence if isinstance(sequence, Items) else None


def compute_length(sequence: Value) -> Value:
    if isinstance(sequence, GeneratedSequence):
        return sequence.size
    if not isinstance(sequence, Items):
        return select_part(sequence, SIZE, "size", ZERO, compute_length)
    size: Value = Const(SIZE, 0)
    for item in sequence.items:
        size = make_arithmetic(SIZE, "+", size, cast_value(item.present, SIZE))
    return size


def _iter_index_conditions(sequence: Items, index: Value) -> Iterator[Value]:
    """Yield, for each item of `sequence`, the condition under which it is at `index`."""
    position: Value = Const(SIZE, 0)
    constant_index = as_integer(index)
    for item_index, item in enumerate(sequence.items):
        is_before = constant_index is not None and item_index < constant_index
        yield FALSE if is_before else make_and(item.present, make_equal(position, index))
        position = make_arithmetic(SIZE, "+", position, cast_value(item.present, SIZE))


def read_element(sequence: Value, index: Value, type_: Type) -> Value:
    if isinstance(sequence, GeneratedSequence):
        return sequence.at(index)
    if not isinstance(sequence, Items):
        return select_part(
            sequence, type_, "element", index, lambda s: read_element(s, index, type_)
        )
    position = as_integer(index)
    if (
        position is not None
        and 0 <= position < len(sequence.items)
        and all(item.present == TRUE for item in sequence.items[: position + 1])
    ):
        return sequence.items[position].value
    # A number keeps its type even if its sequence was modelled wrongly, since that type is what is
    # passed.
    result: Value = make_term(type_, "element", sequence, index) if type_.size else ABSENT
    for condition, item in reversed(
        list(zip(_iter_index_conditions(sequence, index), sequence.items, strict=True))
    ):
        result = choose_value(condition, item.value, result)
    return result


def replace_element(sequence: Items, index: Value, value: Value) -> Items:
    pairs = zip(_iter_index_conditions(sequence, index), sequence.items, strict=True)
    changed = (
        Item(item.present, choose_value(condition, value, item.value)) for condition, item in pairs
    )
    return Items(sequence.type, tuple(changed))


def slice_items(sequence: Items, start: Value, stop: Value) -> tuple[Item, ...]:
    position: Value = Const(SIZE, 0)
    kept = []
    for item in sequence.items:
        inside = make_and(negate(make_less(position, start)), make_less(position, stop))
        is_full_range = start == Const(SIZE, 0) and stop == compute_length(sequence)
        kept.append(item if is_full_range else Item(make_and(item.present, inside), item.value))
        position = make_arithmetic(SIZE, "+", position, cast_value(item.present, SIZE))
    return tuple(item for item in kept if item.present != FALSE)
