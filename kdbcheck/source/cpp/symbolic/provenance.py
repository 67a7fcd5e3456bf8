"""Provenance analysis: whether an unknown value is a program input or a loss of precision."""

import re
from enum import IntEnum

from kdbcheck.source.cpp.symbolic.values import (
    Const,
    Indirect,
    Input,
    Items,
    Record,
    SymbolicTerm,
    Value,
)


class Provenance(IntEnum):
    """The source of a value. A value with several sources has the greatest of their members."""

    CONSTANT = 0
    INPUT = 1
    COMPUTED = 2  # from inputs, by a function that was not evaluated
    LOST = 3


class ProvenanceAnalysis:
    """Traces values back to their sources."""

    def __init__(self, settings: re.Pattern[str]) -> None:
        """Initialise the caches. `settings` matches undeclared names of user settings."""
        self._settings = settings
        self._origins: dict[Value, Provenance] = {}
        self._inputs: dict[Value, frozenset[bool]] = {}

    def classify_value(self, value: Value) -> Provenance:
        if isinstance(value, Const):
            return Provenance.CONSTANT
        if value not in self._origins:
            self._origins[value] = Provenance.CONSTANT  # A term's expansion may contain the term.
            self._origins[value] = self._compute_provenance(value)
        return self._origins[value]

    def _compute_provenance(self, value: Value) -> Provenance:
        if isinstance(value, Input) or self._collect_input_kinds(value) == {True}:
            return Provenance.INPUT
        if isinstance(value, Items | Record | Indirect):
            return max(map(self.classify_value, _get_subvalues(value)), default=Provenance.CONSTANT)
        if not isinstance(value, SymbolicTerm):
            return Provenance.LOST
        if value.expansion is not None:
            return self.classify_value(value.expansion)
        if value.operator == "literal":
            return Provenance.CONSTANT
        if value.operator == "opaque" or value.costly:
            is_known = value.type.kind != "unknown" and self._collect_input_kinds(value)
            return Provenance.COMPUTED if is_known else Provenance.LOST
        # A term of constants is one that could not be folded.
        unfolded = (
            Provenance.CONSTANT if value.operator in ("choice", "concat") else Provenance.LOST
        )
        provenance = max(map(self.classify_value, _get_subvalues(value))) or unfolded
        # A field of an object that a function returns is unconstrained, like any other input.
        return (
            Provenance.INPUT
            if provenance is Provenance.COMPUTED and value.operator == "field"
            else provenance
        )

    def _collect_input_kinds(self, value: Value) -> frozenset[bool]:
        """Return, for the inputs that flow into a value, whether each is a setting."""
        if isinstance(value, Const):
            return frozenset()
        if value not in self._inputs:
            is_setting = bool(self._settings.search(value.type.name))
            if is_setting or isinstance(value, Input):
                self._inputs[value] = frozenset([is_setting])
            else:
                self._inputs[value] = frozenset().union(
                    *map(self._collect_input_kinds, _get_subvalues(value))
                )
        return self._inputs[value]


def _get_subvalues(value: Value) -> tuple[Value, ...]:
    if isinstance(value, Record):
        return (*value.fields.values(), value.base)
    if isinstance(value, Indirect):
        return (value.held,)
    if isinstance(value, Items):
        return tuple(item.value for item in value.items)
    if isinstance(value, SymbolicTerm):
        return value.operands[value.operator == "choice" :]
    return ()
