"""The state of one evaluation. Both sides of a branch run, and their states are then joined."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.program import SymbolTable
from kdbcheck.source.cpp.frontend.unit import Unit
from kdbcheck.source.cpp.interpreter.query_cache import QueryCache
from kdbcheck.source.cpp.limits import MAX_NESTING, MAX_STEPS, LimitError
from kdbcheck.source.cpp.symbolic.choices import choose_value, count_common_prefix
from kdbcheck.source.cpp.symbolic.condition_solver import ConditionSolver
from kdbcheck.source.cpp.symbolic.logic import make_conjunction, make_or, negate
from kdbcheck.source.cpp.symbolic.string_patterns import TEXT_COMPARISONS
from kdbcheck.source.cpp.symbolic.types import BOOL, TEXT, VOID, Type
from kdbcheck.source.cpp.symbolic.values import (
    FALSE,
    TRUE,
    Const,
    Input,
    Record,
    Symbolic,
    SymbolicTerm,
    Value,
    make_tag,
    make_term,
)

VOID_VALUE = Const(VOID, None)


@dataclass(eq=False, slots=True)
class Slot:
    """The storage of one variable."""

    initial: Value
    number: int  # in the order of declaration
    depth: int  # the length of the path at its declaration
    writer: Execution | None = None


class State(NamedTuple):
    """A path condition, and the variables written on that path."""

    path: tuple[Value, ...]  # the conditions that led here
    written: dict[Slot, Value]

    @property
    def dead(self) -> bool:
        return self.path[-1] == FALSE if self.path else False

    def assume_condition(self, condition: Value) -> State:
        if self.dead or condition == TRUE or condition in self.path:
            return State(self.path, dict(self.written))
        impossible = negate(condition) in self.path
        return State((*self.path, FALSE if impossible else condition), dict(self.written))


class Exit(NamedTuple):
    """The end of a path, with its result value."""

    state: State
    value: Value = VOID_VALUE


class Escape(NamedTuple):
    """An event: a value that may contain a kernel was passed to unanalysed code."""

    unit: Unit
    node: Node
    condition: Value
    value: Value


class Callback(Symbolic):
    """A callable value."""

    __slots__ = ()

    def simulate_unknown_calls(self) -> None:
        """Model any number of calls from unanalysed code."""
        raise NotImplementedError

    def mark_escaped(self) -> None:
        """Model a call at any later time: whatever it may modify stays unknown."""
        raise NotImplementedError

    def copy(self) -> Callback:
        raise NotImplementedError


def join_exits(first: Exit, second: Exit) -> Exit:
    if first.state.dead or second.state.dead:
        return first if second.state.dead else second
    (path, first_writes), (other_path, second_writes) = first.state, second.state
    shared = count_common_prefix(path, other_path)
    condition = make_conjunction(path[shared:])
    written = {**second_writes, **first_writes}
    for slot in written if first_writes != second_writes else ():
        left, right = first_writes.get(slot, slot.initial), second_writes.get(slot, slot.initial)
        if left is not right and slot.depth <= shared:
            written[slot] = choose_value(condition, left, right)
    state = State(path[:shared], written).assume_condition(
        make_or(condition, make_conjunction(other_path[shared:]))
    )
    return Exit(state, choose_value(condition, first.value, second.value))


@dataclass(eq=False)
class Execution:
    """The main execution of an evaluation, or one call that is evaluated in isolation."""

    state: State = field(default_factory=lambda: State((), {}))
    exits: dict[str, list[Exit]] = field(default_factory=dict)  # by `break`, `return`, ...
    escapes: int = 0  # paths that exited and are not joined yet
    kernels_named: int = 0
    kernels_run: int = 0


class Interpreter(QueryCache):
    """The state of symbolic execution: paths, budgets, and the events seen so far."""

    def __init__(self, symbols: SymbolTable) -> None:
        super().__init__(symbols)
        self.profile = symbols.profile
        self._slot_numbers = itertools.count()
        self.reset()

    def reset(self, eager: frozenset[str] = frozenset()) -> None:
        """Start a new evaluation. `eager` names the functions that are never deferred."""
        self.start_evaluation()
        self.eager = eager
        self.restart()

    def restart(self) -> None:
        """Reset the execution state within the current evaluation."""
        self.clear_values()
        self.prover = ConditionSolver(TEXT_COMPARISONS)
        self.run = self.main = Execution()
        self.steps = self.nesting = 0
        # Receives the arguments of each call, and may suppress it. While it is set, no call is
        # deferred.
        self.intercept: Callable[[Sequence[Value]], bool] | None = None
        self.calls: list[Hashable] = []
        self.events: list[object] = []  # what launch handlers recorded in the main execution
        self.skipped: list[tuple[Unit, tuple[int, int]]] = []  # code that constants rule out
        # If either is set, code that was not reached may still run.
        self.cut_a_loop = self.cut_a_call = False
        self._anchor = Symbolic(VOID)
        self.instantiation = Input(VOID)  # which of a template's instances is evaluated

    def enter_node(self) -> None:
        """Count a step and increment `nesting`, which the caller must decrement."""
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise LimitError(f"it takes more than {MAX_STEPS:,} steps to evaluate")
        if self.nesting >= MAX_NESTING:
            raise LimitError(f"its code nests more than {MAX_NESTING} deep")
        self.nesting += 1

    @property
    def state(self) -> State:
        return self.run.state

    @property
    def path_condition(self) -> Value:
        return make_conjunction(self.state.path)

    def make_opaque(
        self,
        type_: Type,
        label: Hashable,
        *operands: Value,
        expand: Callable[[], Value | None] | None = None,
    ) -> SymbolicTerm:
        """Return an unknown that is identical for equal `label` and `operands`."""
        return make_term(
            type_, "opaque", Const(TEXT, label), *operands, self._anchor, expand=expand
        )

    def make_float_literal(self, type_: Type, spelling: str) -> SymbolicTerm:
        """Return a floating-point literal, which is never constant-folded."""
        return make_term(type_, "literal", make_tag(spelling), self._anchor)

    def make_struct(self, type_: Type, fields: dict[str, Value]) -> Record:
        """Return an interned struct, so that calls with equal structs are evaluated once."""
        key = ("struct", type_, *fields.items())
        return self.cache_per_evaluation(
            key, lambda: Record(type_, fields, self.make_opaque(type_, "unset"))
        )

    def allocate_slot(self, initial: Value) -> Slot:
        return Slot(initial, next(self._slot_numbers), len(self.run.state.path))

    def record_event(self, event: object) -> None:
        if self.run is self.main and not self.state.dead:
            self.events.append(event)

    def execute_branches(
        self, condition: Value, if_true: Callable[[], Value], if_false: Callable[[], Value]
    ) -> Value:
        """Run both sides of a condition, and join their states and values."""
        if isinstance(condition, Const):
            return if_true() if condition.value else if_false()
        run, before = self.run, self.state
        exits = []
        for assumed, action in ((condition, if_true), (negate(condition), if_false)):
            run.state = before.assume_condition(assumed)
            value = action()
            exits.append(Exit(run.state, value))
        run.state, value = join_exits(*exits)
        return value

    def repeat_to_fixpoint(self, action: Callable[[], Value]) -> None:
        """Run `action` an unknown number of times. Variables that it modifies become unknown."""
        first_local = self.allocate_slot(VOID_VALUE).number
        havocked: set[Slot] = set()
        while True:
            before, event_count = self.state.written, len(self.events)
            self.execute_branches(Symbolic(BOOL), action, lambda: VOID_VALUE)
            changed = {
                slot
                for slot, value in self.state.written.items()
                if slot.number < first_local and value != before.get(slot, slot.initial)
            }
            for slot in changed:
                self.state.written[slot] = Symbolic(slot.initial.type)
            if changed <= havocked:
                return
            havocked |= changed
            del self.events[event_count:]  # The next iteration subsumes this one.

    def exit_path(self, jump_kind: str, value: Value = VOID_VALUE) -> Value:
        """End this path by `break`, `continue`, `return` or `throw`."""
        run = self.run
        if not run.state.dead:
            run.exits.get(jump_kind, []).append(Exit(run.state, value))
            run.escapes += 1
            run.state = run.state.assume_condition(FALSE)
        return VOID_VALUE

    def run_and_join_exits(self, jump_kind: str, action: Callable[[], Value]) -> Value:
        """Run `action`, and join the paths that exit by `jump_kind` with the fall-through path."""
        run = self.run
        outer, path, escapes = run.exits.get(jump_kind, []), run.state.path, run.escapes
        caught = run.exits[jump_kind] = []
        try:
            value = action()
        finally:
            run.exits[jump_kind] = outer
        end = Exit(run.state, value)
        for path_exit in reversed(caught):
            end = join_exits(path_exit, end)
        run.escapes -= len(caught)
        all_joined = run.escapes == escapes and not end.state.dead
        run.state = State(path, end.state.written) if all_joined else end.state
        return end.value

    @contextmanager
    def enter_unevaluated_context(self) -> Iterator[None]:
        """Evaluate code only for its type, as `sizeof` does, and undo its side effects."""
        run, before, event_count = self.run, self.state, len(self.events)
        run.state = before.assume_condition(TRUE)
        try:
            yield
        finally:
            run.state = before
            del self.events[event_count:]

    @contextmanager
    def isolate_execution(self) -> Iterator[None]:
        """Evaluate code that neither reads nor modifies the variables of the current execution."""
        outer, self.run = self.run, Execution()
        try:
            yield
        finally:
            self.run = outer
