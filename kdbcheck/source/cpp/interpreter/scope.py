"""Lexical scopes, and the evaluation of syntax nodes in them."""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from functools import partial

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.declarations import QualifiedName
from kdbcheck.source.cpp.frontend.syntax import (
    UnsupportedError,
    find_child,
    get_line_number,
    get_node_text,
)
from kdbcheck.source.cpp.frontend.unit import Declaration, Unit
from kdbcheck.source.cpp.interpreter.escapes import escape_callbacks, escape_reachable
from kdbcheck.source.cpp.interpreter.lvalues import (
    LValue,
    Operand,
    havoc_operand,
    havoc_targets,
    read_operand,
)
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE, Callback, Escape, Interpreter
from kdbcheck.source.cpp.symbolic.logic import to_condition
from kdbcheck.source.cpp.symbolic.types import BOOL, Type, make_unknown_type, strip_qualifiers
from kdbcheck.source.cpp.symbolic.values import Symbolic, Value, make_unknown, may_any_launch


class Registry[Handler](dict[str, Handler]):
    """A table of handlers, filled by using it as a decorator."""

    def __call__(self, *keys: str) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            for key in keys:
                if self.setdefault(key, handler) is not handler:
                    raise ValueError(f"{key} has two handlers")
            return handler

        return register


Binding = Operand | Type | Declaration

# Handlers, keyed by the kind of syntax node.
EXPRESSIONS: Registry[Callable[[Node, Scope], Operand]] = Registry()
STATEMENTS: Registry[Callable[[Node, Scope], None]] = Registry()
TYPES: Registry[Callable[[Node, Scope], Type]] = Registry()

_IDENTIFIER = re.compile(r"\w+")
_JUMP = re.compile(r"\b(?:return|break|continue)\b")
AUTO = make_unknown_type("`auto` with nothing to deduce it from")


@dataclass(eq=False, slots=True)
class Scope:
    """A lexical scope, which evaluates expressions, statements and types."""

    interpreter: Interpreter
    unit: Unit
    namespace: QualifiedName
    parent: Scope | None = None
    names: dict[str, Binding] = field(default_factory=dict)
    this: Operand | None = None
    returns: Type = AUTO
    usings: tuple[QualifiedName, ...] = ()
    # Set in the scope of a class or enum.
    declaration: Declaration | None = None
    owner: Type | None = None

    def create_child(self, names: dict[str, Binding] | None = None) -> Scope:
        return Scope(
            self.interpreter, self.unit, self.namespace, self, names or {}, self.this, self.returns,
            self.usings,
        )  # fmt: skip

    def walk_outward(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def lookup_local(self, name: str) -> Binding | None:
        """Return the binding of `name` if the function itself declares it."""
        scope: Scope | None = self
        while scope is not None and scope.owner is None:
            if name in scope.names:
                return scope.names[name]
            scope = scope.parent
        return None

    def evaluate_operand(self, node: Node) -> Operand:
        interpreter = self.interpreter
        interpreter.enter_node()
        try:
            handler = EXPRESSIONS.get(node.type)
            if handler is None:
                kind = "code that does not parse" if node.is_error else node.type
                raise UnsupportedError(f"the {kind.replace('_', ' ')}")
            if node.has_error and find_child(node, "ERROR") and "->*" in get_node_text(node):
                raise UnsupportedError("the `->*`")  # The parser misreads it as `->`.
            return handler(node, self)
        except UnsupportedError as error:
            self.skip_unsupported(node)
            return make_unknown(
                f"{error} at {self.unit.path}:{get_line_number(node)} is not modelled"
            )
        finally:
            interpreter.nesting -= 1

    def evaluate_value(self, node: Node) -> Value:
        operand = self.evaluate_operand(node)
        return operand.load() if isinstance(operand, LValue) else operand

    def evaluate_condition(self, node: Node) -> Value:
        return to_condition(self.evaluate_value(node))

    def execute_statement(self, node: Node) -> None:
        if self.interpreter.state.dead:
            self.record_skipped(node)
            return
        self.interpreter.enter_node()
        try:
            handler = STATEMENTS.get(node.type)
            if handler is None:
                raise UnsupportedError(node.type)
            handler(node, self)
        except UnsupportedError:
            self.skip_unsupported(node)
            self.allow_jumps(node)
        finally:
            self.interpreter.nesting -= 1

    def record_skipped(self, node: Node) -> None:
        self.interpreter.skipped.append((self.unit, node.byte_range))

    def evaluate_type(self, node: Node) -> Type:
        return strip_qualifiers(self.evaluate_marked_type(node))

    def evaluate_marked_type(self, node: Node) -> Type:
        """Evaluate a type, with a mark if it may have qualifiers."""
        self.interpreter.enter_node()
        try:
            handler = TYPES.get(node.type)
            if handler is None:
                raise UnsupportedError(node.type)
            return handler(node, self)
        except UnsupportedError:
            return make_unknown_type(
                f"the type at {self.unit.path}:{get_line_number(node)} is not modelled"
            )
        finally:
            self.interpreter.nesting -= 1

    def iter_named_operands(self, node: Node) -> Iterator[Operand]:
        named = set(_IDENTIFIER.findall(get_node_text(node)))
        for scope in self.walk_outward():
            for name, binding in scope.names.items():
                if name in named and not isinstance(binding, Type | Declaration):
                    yield binding

    def iter_used_operands(self, node: Node) -> Iterator[Operand]:
        """Yield the operands that `node` names, and `this` if it may use a member."""
        yield from self.iter_named_operands(node)
        if isinstance(self.this, LValue):
            names = _IDENTIFIER.findall(get_node_text(node))
            if any(
                x == "this" or (x in _get_class_members(self) and self.lookup_local(x) is None)
                for x in names
            ):
                yield self.this

    def havoc_named_variables(self, node: Node) -> None:
        """Make unknown every variable that the unsupported code `node` names."""
        for operand in self.iter_named_operands(node):
            havoc_operand(operand)

    def skip_unsupported(self, node: Node) -> None:
        """Skip the unsupported `node`, assuming every possible effect on the operands it uses."""
        for operand in list(self.iter_used_operands(node)):
            self.pass_to_unknown_code(value := read_operand(operand), node)
            escape_reachable(value)
            havoc_operand(operand)

    def pass_to_unknown_code(self, value: Value, node: Node) -> None:
        """Pass `value` to unanalysed code, which may write through it, call it or launch it."""
        havoc_targets(value)
        escape_callbacks(value)
        if isinstance(value, Callback):
            value.simulate_unknown_calls()
        elif may_any_launch([value]):
            self.interpreter.record_event(
                Escape(self.unit, node, self.interpreter.path_condition, value)
            )

    def allow_jumps(self, node: Node) -> None:
        """Model the jumps by which the skipped statement `node` may exit its loop or function."""
        interpreter = self.interpreter
        for jump_kind in sorted(set(_JUMP.findall(get_node_text(node)))):
            value = Symbolic(self.returns) if jump_kind == "return" else VOID_VALUE
            interpreter.execute_branches(
                Symbolic(BOOL), partial(interpreter.exit_path, jump_kind, value), lambda: VOID_VALUE
            )


def _get_class_members(scope: Scope) -> Container[str]:
    """Return the names that the class enclosing `scope` declares."""
    return next((x.declaration.members for x in scope.walk_outward() if x.declaration), {})


def get_type_scope(type_: Type) -> Scope | None:
    """Return the scope of a class or enum `type_`."""
    return type_.origin if isinstance(type_.origin, Scope) else None


def make_lookup_scope(
    declaration: Declaration, interpreter: Interpreter, parent: Scope | None
) -> Scope:
    """Return the scope for names used in `declaration`. `parent` is its class or function."""
    return Scope(interpreter, declaration.unit, declaration.path[:-1], parent)
