"""Escape analysis of pointers and lambdas that unanalysed code may store and use later.

A variable stays unknown once a reference to it escapes. If a function stores a variable's address
and writes through it after the variable is reassigned, that is detected only if unanalysed code
receives a pointer, or a method's class has a pointer member of that type.
"""

from collections.abc import Iterator

from kdbcheck.source.cpp.interpreter.lvalues import (
    ReferenceView,
    escape_operand,
    iter_pointer_targets,
)
from kdbcheck.source.cpp.interpreter.state import Callback
from kdbcheck.source.cpp.symbolic.values import (
    Const,
    Indirect,
    Items,
    Record,
    Value,
    match_operands,
)


def iter_callbacks(value: Value) -> Iterator[Callback]:
    """Yield the lambdas that `value` is or contains."""
    if isinstance(value, Const) or not value.may_launch:
        return
    parts = match_operands(value, "choice")[1:]
    if isinstance(value, Callback):
        yield value
    elif isinstance(value, Record):
        parts = tuple(value.fields.values())
    elif isinstance(value, Items):
        parts = tuple(item.value for item in value.items)
    elif isinstance(value, Indirect):
        parts = (value.held,)
    for part in parts:
        yield from iter_callbacks(part)


def escape_callbacks(value: Value) -> None:
    for callback in iter_callbacks(value):
        callback.mark_escaped()


def escape_reachable(value: Value) -> None:
    """Make permanently unknown everything that may be modified through `value`."""
    escape_callbacks(value)
    for target in iter_pointer_targets(value):
        escape_operand(target)


class DestructedField(ReferenceView):
    """A field of an object whose destructor may call what is stored there."""

    def store(self, value: Value) -> None:
        escape_callbacks(value)
        super().store(value)
