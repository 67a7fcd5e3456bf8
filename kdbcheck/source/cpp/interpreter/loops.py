"""Loops. One with known bounds is unrolled; otherwise what it modifies becomes unknown.

A loop that builds or runs kernels is an exception: it runs for two iterations and is then assumed
to end, since later iterations launch the same kernels from the same sites.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import LOOP_KEYWORD, get_child, get_node_text
from kdbcheck.source.cpp.interpreter.conversions import Argument, convert_argument
from kdbcheck.source.cpp.interpreter.locals import declare_loop_variable
from kdbcheck.source.cpp.interpreter.lvalues import LValue, Variable, read_operand, select_element
from kdbcheck.source.cpp.interpreter.scope import AUTO, STATEMENTS, Scope
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE, Interpreter, Slot, State
from kdbcheck.source.cpp.interpreter.statements import evaluate_condition_clause, execute_statements
from kdbcheck.source.cpp.limits import MAX_UNROLLED
from kdbcheck.source.cpp.symbolic.choices import concatenate, read_member, split_concatenation
from kdbcheck.source.cpp.symbolic.diagrams import NEVER
from kdbcheck.source.cpp.symbolic.logic import (
    cast_value,
    make_arithmetic,
    make_conjunction,
    make_less,
    to_condition,
)
from kdbcheck.source.cpp.symbolic.sequences import as_items, compute_length
from kdbcheck.source.cpp.symbolic.types import BOOL, SIZE, TEXT
from kdbcheck.source.cpp.symbolic.values import (
    ONE,
    TRUE,
    Const,
    Item,
    Items,
    Record,
    Symbolic,
    SymbolicTerm,
    Value,
    match_operands,
    may_any_launch,
)

_KERNEL_ITERATIONS = 2
_SEARCH_ITERATIONS = 8  # Unrolling limit for a loop that may exit in any iteration.
_IDENTIFIER = re.compile(r"\w+")
_RETURN = re.compile(rb"\breturn\b")


@dataclass
class _Loop:
    interpreter: Interpreter
    condition: Callable[[], Value]
    body: Callable[[], Value]
    step: Callable[[], object] = lambda: None

    def run(self) -> None:
        self._first_local = self.interpreter.allocate_slot(VOID_VALUE).number
        self.interpreter.run_and_join_exits("break", self._run_iterations)

    def _run_iteration(self, condition: Value) -> None:
        interpreter = self.interpreter
        interpreter.execute_branches(
            condition, lambda: VOID_VALUE, partial(interpreter.exit_path, "break")
        )
        if not interpreter.state.dead:
            interpreter.run_and_join_exits("continue", self.body)
            self.step()

    def _run_iterations(self) -> Value:
        interpreter, run = self.interpreter, self.interpreter.run
        named, ran, symbolic_iterations = run.kernels_named, run.kernels_run, 0
        for count in range(MAX_UNROLLED):
            before, escapes = interpreter.state.assume_condition(TRUE), run.escapes
            condition = self.condition()
            has_kernels = (run.kernels_named, run.kernels_run) != (named, ran)
            if has_kernels and self._stop_if_exhausted(condition, symbolic_iterations):
                return VOID_VALUE
            self._run_iteration(condition)
            if interpreter.state.dead:
                return VOID_VALUE
            if isinstance(condition, Const) and (
                count < _SEARCH_ITERATIONS or run.escapes == escapes
            ):
                continue
            symbolic_iterations += 1
            if (run.kernels_named, run.kernels_run) == (named, ran):
                break
            if run.kernels_named > named and not self._is_bounded(condition):
                # The next iteration represents all later ones, and a name may contain the counter.
                run.state.written.update(self._widen_variables(before, numbers_only=True))
        self._widen_to_fixpoint(before)
        return VOID_VALUE

    def _stop_if_exhausted(self, condition: Value, symbolic_iterations: int) -> bool:
        if isinstance(condition, Const):
            return False
        if self._is_bounded(condition):
            return self._is_infeasible(condition)
        if symbolic_iterations >= _KERNEL_ITERATIONS:
            self.interpreter.cut_a_loop = True
            self.interpreter.execute_branches(
                condition, partial(self.interpreter.exit_path, "throw"), lambda: VOID_VALUE
            )
        return symbolic_iterations >= _KERNEL_ITERATIONS

    def _widen_variables(self, before: State, numbers_only: bool = False) -> dict[Slot, Value]:
        changed = {}
        for slot, value in self.interpreter.state.written.items():
            old = before.written.get(slot, slot.initial)
            is_selected = value.type.is_number or not numbers_only
            if is_selected and slot.number < self._first_local and old != value:
                changed[slot] = widen_value(old, value)
        return changed

    def _is_bounded(self, condition: Value) -> bool:
        compared = (match_operands(condition, "not") or (condition,))[0]
        sides = compared.operands if isinstance(compared, SymbolicTerm) else (compared,)
        numbers = self.interpreter.prover.enumerate_integers
        return all(side.type.kind != "bool" and numbers(side) is not None for side in sides)

    def _is_infeasible(self, condition: Value) -> bool:
        return (
            self.interpreter.prover.to_diagram(
                make_conjunction((*self.interpreter.state.path, condition))
            )
            == NEVER
        )

    def _widen_to_fixpoint(self, before: State) -> None:
        """Represent all remaining iterations by one in which the modified variables are unknown."""
        run, path = self.interpreter.run, self.interpreter.state.path
        seen: set[Slot] = set()
        while True:
            changed = self._widen_variables(before)
            run.state = before = State(path, before.written | changed)
            if seen and changed.keys() <= seen:
                break
            seen |= changed.keys()
            run.state = before.assume_condition(
                Symbolic(BOOL)
            )  # so that no exit from it looks certain
            self._run_iteration(self.condition())
            if not seen:
                break
        run.state = before


def widen_value(old: Value, new: Value) -> Value:
    """Return a value that covers `old`, `new`, and the results of further iterations."""
    if old == new:
        return old
    if isinstance(new, Record) and (old.base if isinstance(old, Record) else old) is new.base:
        fields = {k: widen_value(read_member(old, k, v.type), v) for k, v in new.fields.items()}
        return Record(new.type, fields, new.base)
    if (
        isinstance(old, Items)
        and isinstance(new, Items)
        and _list_presence_conditions(old) == _list_presence_conditions(new)
    ):
        pairs = zip(old.items, new.items, strict=True)
        return Items(
            old.type, tuple(Item(a.present, widen_value(a.value, b.value)) for a, b in pairs)
        )
    prefix = split_concatenation(old)
    if old.type.kind == "text" and split_concatenation(new)[: len(prefix)] == prefix:
        return concatenate(old, Symbolic(TEXT))
    return Symbolic(old.type)


def _list_presence_conditions(sequence: Items) -> list[Value]:
    return [item.present for item in sequence.items]


def _try_run_search_loop(node: Node, scope: Scope) -> bool:
    """Run one iteration, on unknowns, of a deep loop nest around a launching function."""
    interpreter, outermost = scope.interpreter, node
    if not interpreter.eager or interpreter.eager.isdisjoint(
        _IDENTIFIER.findall(get_node_text(node))
    ):
        return False
    outer: Node | None = node
    while outer is not None:
        outermost, outer = outer if outer.type == "for_statement" else outermost, outer.parent
    if len(LOOP_KEYWORD.findall(outermost.text or b"")) < 3:
        return False
    scope = scope.create_child()
    start = node.child_by_field_name("initializer")
    execute_statements([start if start and start.type == "declaration" else None], scope)
    scope.havoc_named_variables(node)
    body = partial(execute_statements, [get_child(node, "body")], scope.create_child())
    run_iteration = partial(interpreter.run_and_join_exits, "continue", body)
    interpreter.execute_branches(
        Symbolic(BOOL),
        partial(interpreter.run_and_join_exits, "break", run_iteration),
        lambda: VOID_VALUE,
    )
    scope.havoc_named_variables(node)
    return True


def _try_skip_search_loop(node: Node, scope: Scope) -> bool:
    """Skip a deep loop nest that can only modify numbers, and make those unknown."""
    code, launcher = node.text or b"", scope.interpreter.profile.launcher
    if len(LOOP_KEYWORD.findall(code)) < 3 or _RETURN.search(code) or launcher.search(code):
        return False
    for operand in scope.iter_named_operands(node):
        is_numeric = operand.type.size or operand.type.element.is_number
        if may_any_launch([read_operand(operand)]) or (
            isinstance(operand, LValue) and not is_numeric
        ):
            return False
    scope.havoc_named_variables(node)
    return True


@STATEMENTS("while_statement")
def _execute_while(node: Node, scope: Scope) -> None:
    scope, clause, body = (
        scope.create_child(),
        get_child(node, "condition"),
        get_child(node, "body"),
    )
    _Loop(
        scope.interpreter,
        lambda: to_condition(evaluate_condition_clause(clause, scope)),
        lambda: execute_statements([body], scope),
    ).run()


@STATEMENTS("do_statement")
def _execute_do_while(node: Node, scope: Scope) -> None:
    tests = iter([TRUE])

    def evaluate_condition() -> Value:
        return next(tests, None) or scope.evaluate_condition(get_child(node, "condition"))

    _Loop(
        scope.interpreter,
        evaluate_condition,
        lambda: execute_statements([get_child(node, "body")], scope),
    ).run()


@STATEMENTS("for_statement")
def _execute_for(node: Node, scope: Scope) -> None:
    if _try_run_search_loop(node, scope) or _try_skip_search_loop(node, scope):
        return
    scope = scope.create_child()
    start, test, update = map(node.child_by_field_name, ("initializer", "condition", "update"))
    if start is not None and start.type == "declaration":
        scope.execute_statement(start)
    elif start is not None:
        scope.evaluate_operand(start)
    _Loop(
        scope.interpreter,
        lambda: TRUE if test is None else scope.evaluate_condition(test),
        lambda: execute_statements([get_child(node, "body")], scope.create_child()),
        lambda: update and scope.evaluate_operand(update),
    ).run()


@STATEMENTS("for_range_loop")
def _execute_range_for(node: Node, scope: Scope) -> None:
    scope = scope.create_child()
    execute_statements([node.child_by_field_name("initializer")], scope)
    sequence = scope.evaluate_operand(get_child(node, "right"))
    if sequence.type.name == "braced list":
        sequence = convert_argument(Argument.from_operand(sequence), AUTO, scope)
    index = Variable(scope.interpreter, Const(SIZE, 0))
    length = sequence.type.arguments[-1] if sequence.type.kind == "array" else None
    if isinstance(length, Const):
        size = cast_value(length, SIZE)
    else:
        size = compute_length(as_items(read_operand(sequence)) or read_operand(sequence))

    def execute_body() -> Value:
        inner = scope.create_child()
        element = select_element(sequence, index.load(), sequence.type.element_or_unknown)
        declare_loop_variable(node, element, inner)
        return execute_statements([get_child(node, "body")], inner)

    def step_index() -> None:
        index.store(make_arithmetic(SIZE, "+", index.load(), ONE))

    _Loop(scope.interpreter, lambda: make_less(index.load(), size), execute_body, step_index).run()
