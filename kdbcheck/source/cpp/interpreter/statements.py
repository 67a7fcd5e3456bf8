"""Blocks, branches and jumps."""

from collections.abc import Iterable
from functools import partial

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.preprocess import INCLUDED_FRAGMENT
from kdbcheck.source.cpp.frontend.syntax import (
    UnsupportedError,
    find_declared_name,
    get_child,
    get_line_number,
    get_node_text,
)
from kdbcheck.source.cpp.interpreter.conversions import Argument, convert_argument
from kdbcheck.source.cpp.interpreter.lvalues import Operand, Variable, read_operand
from kdbcheck.source.cpp.interpreter.operators import apply_operator
from kdbcheck.source.cpp.interpreter.scope import STATEMENTS, Scope
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE, Exit, join_exits
from kdbcheck.source.cpp.limits import LimitError
from kdbcheck.source.cpp.symbolic.choices import choose_value
from kdbcheck.source.cpp.symbolic.logic import make_conjunction, negate, to_condition
from kdbcheck.source.cpp.symbolic.types import BOOL
from kdbcheck.source.cpp.symbolic.values import FALSE, Const, Symbolic, Value


def execute_statements(nodes: Iterable[Node | None], scope: Scope) -> Value:
    for node in nodes:
        if node is not None:
            scope.execute_statement(node)
    return VOID_VALUE


@STATEMENTS("compound_statement", "else_clause")
def _execute_block(node: Node, scope: Scope) -> None:
    execute_statements(node.named_children, scope.create_child())


@STATEMENTS("init_statement", "attributed_statement", "labeled_statement")
def _execute_inner_statement(node: Node, scope: Scope) -> None:
    scope.execute_statement(node.named_children[-1])


@STATEMENTS("expression_statement")
def _execute_expression(node: Node, scope: Scope) -> None:
    for expression in node.named_children:
        scope.evaluate_operand(expression)


@STATEMENTS("static_assert_declaration")
def _skip_static_assert(node: Node, scope: Scope) -> None:
    pass


@STATEMENTS("preproc_call")
def _execute_pragma(node: Node, scope: Scope) -> None:
    if get_node_text(node).strip() == INCLUDED_FRAGMENT:
        raise LimitError(
            f"the `#include` at {scope.unit.path}:{get_line_number(node)} is not followed"
        )


def evaluate_condition_clause(clause: Node, scope: Scope) -> Value:
    """Evaluate the `clause` of an `if`, `switch` or `while`, which may declare variables."""
    if clause.type != "condition_clause":
        return scope.evaluate_value(clause)
    execute_statements([clause.child_by_field_name("initializer")], scope)
    tested = get_child(clause, "value")
    if tested.type != "declaration":
        return scope.evaluate_value(tested)
    scope.execute_statement(tested)
    return scope.evaluate_value(find_declared_name(get_child(tested, "declarator")) or tested)


@STATEMENTS("if_statement")
def _execute_if(node: Node, scope: Scope) -> None:
    scope = scope.create_child()
    condition = to_condition(evaluate_condition_clause(get_child(node, "condition"), scope))
    consequence, alternative = (
        get_child(node, "consequence"),
        node.child_by_field_name("alternative"),
    )
    unused = alternative if isinstance(condition, Const) and condition.value else consequence
    if isinstance(condition, Const) and unused is not None:
        scope.record_skipped(unused)
    scope.interpreter.execute_branches(
        condition,
        lambda: execute_statements([consequence], scope.create_child()),
        lambda: execute_statements([alternative], scope),
    )


@STATEMENTS("preproc_if", "preproc_elif")
def _execute_undecided_if(node: Node, scope: Scope) -> None:
    """Execute both branches of an `#if`. Unlike in an `if`, their variables stay in scope."""
    interpreter, test = scope.interpreter, get_child(node, "condition")
    condition = interpreter.make_opaque(BOOL, get_node_text(test))
    other = node.child_by_field_name("alternative")
    then_nodes = [statement for statement in node.named_children if statement not in (test, other)]
    else_nodes = (
        other.named_children if other is not None and other.type == "preproc_else" else [other]
    )
    then_scope, else_scope = scope.create_child(), scope.create_child()
    interpreter.execute_branches(
        condition,
        lambda: execute_statements(then_nodes, then_scope),
        lambda: execute_statements(else_nodes, else_scope),
    )
    scope.names.update({**then_scope.names, **else_scope.names})
    for name in then_scope.names.keys() & else_scope.names.keys():
        first, second = then_scope.names[name], else_scope.names[name]
        if isinstance(first, Operand) and isinstance(second, Operand):
            scope.names[name] = Variable(
                interpreter, choose_value(condition, read_operand(first), read_operand(second))
            )
        elif first != second:
            raise LimitError(
                f"`{name}` depends on an #if at line {get_line_number(node)} that is not decided"
            )


@STATEMENTS("switch_statement")
def _execute_switch(node: Node, scope: Scope) -> None:
    scope, interpreter = scope.create_child(), scope.interpreter
    tested = evaluate_condition_clause(get_child(node, "condition"), scope)
    cases = get_child(node, "body").named_children
    if any(child_node.type != "case_statement" for child_node in cases):
        raise UnsupportedError("a switch that holds more than cases")
    labels = [child_node.child_by_field_name("value") for child_node in cases]
    conditions = [
        label and apply_operator("==", tested, scope.evaluate_value(label)) for label in labels
    ]
    default_condition = make_conjunction(
        negate(condition) for condition in conditions if condition is not None
    )

    def execute_cases() -> Value:
        start, interpreter.run.state = interpreter.state, interpreter.state.assume_condition(FALSE)
        for case, label, condition in zip(cases, labels, conditions, strict=True):
            entered = Exit(
                start.assume_condition(default_condition if condition is None else condition)
            )
            interpreter.run.state = join_exits(entered, Exit(interpreter.state)).state
            execute_statements(
                (child_node for child_node in case.named_children if child_node != label), scope
            )
        if None not in labels:
            interpreter.run.state = join_exits(
                Exit(start.assume_condition(default_condition)), Exit(interpreter.state)
            ).state
        return VOID_VALUE

    interpreter.run_and_join_exits("break", execute_cases)


@STATEMENTS("try_statement")
def _execute_try(node: Node, scope: Scope) -> None:
    body = get_child(node, "body")
    handlers = [
        get_child(clause, "body") for clause in node.named_children if clause.type == "catch_clause"
    ]

    def execute_handlers(first: int) -> Value:
        scope.havoc_named_variables(body)
        handle = partial(execute_statements, handlers[first : first + 1], scope)
        if first + 1 >= len(handlers):
            return handle()
        return scope.interpreter.execute_branches(
            Symbolic(BOOL), handle, partial(execute_handlers, first + 1)
        )

    scope.interpreter.execute_branches(
        Symbolic(BOOL), partial(execute_statements, [body], scope), partial(execute_handlers, 0)
    )


@STATEMENTS("return_statement")
def _execute_return(node: Node, scope: Scope) -> None:
    value: Value = VOID_VALUE
    for expression in node.named_children:
        value = convert_argument(
            Argument.from_operand(scope.evaluate_operand(expression), expression),
            scope.returns,
            scope,
        )
    scope.interpreter.exit_path("return", value)


@STATEMENTS("break_statement", "continue_statement", "throw_statement")
def _execute_jump(node: Node, scope: Scope) -> None:
    scope.interpreter.exit_path(node.type.removesuffix("_statement"))


@STATEMENTS("goto_statement")
def _reject_goto(node: Node, scope: Scope) -> None:
    raise LimitError(f"the `goto` at {scope.unit.path}:{get_line_number(node)} is not modelled")
