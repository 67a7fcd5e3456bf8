"""Lambdas, and what they capture."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.syntax import (
    UnsupportedError,
    find_child,
    get_child,
    get_node_text,
    has_specifier,
)
from kdbcheck.source.cpp.interpreter.conversions import Argument
from kdbcheck.source.cpp.interpreter.declarators import FUNCTION
from kdbcheck.source.cpp.interpreter.escapes import escape_reachable
from kdbcheck.source.cpp.interpreter.functions import bind_parameters, run_body
from kdbcheck.source.cpp.interpreter.lvalues import (
    LValue,
    ReferenceView,
    Variable,
    escape_operand,
    read_operand,
)
from kdbcheck.source.cpp.interpreter.names import resolve_name
from kdbcheck.source.cpp.interpreter.parameters import (
    Parameter,
    evaluate_parameters,
    evaluate_return_type,
    mark_deduced_types,
)
from kdbcheck.source.cpp.interpreter.ranking import ArgumentInfo, rank_argument
from kdbcheck.source.cpp.interpreter.scope import AUTO, EXPRESSIONS, Binding, Scope
from kdbcheck.source.cpp.interpreter.state import Callback
from kdbcheck.source.cpp.interpreter.templates import (
    Bindings,
    TemplateParameter,
    bind_template_parameters,
    make_placeholder,
    parse_template_parameters,
)
from kdbcheck.source.cpp.symbolic.values import Const, Record, Symbolic, Value


class Closure(Callback):
    """A lambda with its captures."""

    __slots__ = ("_has_escaped", "_mutable_captures", "node", "scope")

    def __init__(self, node: Node, scope: Scope, mutable_captures: Collection[str] = ()) -> None:
        """Initialise the closure. `mutable_captures` names the captures that it may modify."""
        super().__init__(FUNCTION, may_launch=True)
        self._mutable_captures = mutable_captures
        self._has_escaped = False
        self.node = node
        self.scope = scope

    def call(self, arguments: Sequence[Argument] | None) -> Value:
        """Run the lambda. `arguments` is None when the caller is unanalysed code."""
        scope, signature = self.scope.create_child(), self.node.child_by_field_name("declarator")
        parameter_list = signature.child_by_field_name("parameters") if signature else None
        if template := self.node.child_by_field_name("template_parameters"):
            _deduce_types(
                parse_template_parameters(template), parameter_list, arguments or (), scope
            )
        parameters = evaluate_parameters(parameter_list, scope)
        if arguments is None:
            arguments = [
                Argument.from_operand(Symbolic(parameter.qualtype.type)) for parameter in parameters
            ]
        operands = bind_parameters(parameters, arguments, scope)
        scope.names.update(zip((parameter.name for parameter in parameters), operands, strict=True))
        scope.returns = AUTO
        if signature is not None and find_child(signature, "trailing_return_type"):
            scope.returns = evaluate_return_type(signature, signature, signature, scope).type
        return run_body((scope.unit, self.node.start_byte), get_child(self.node, "body"), scope)

    def simulate_unknown_calls(self) -> None:
        self.scope.interpreter.repeat_to_fixpoint(partial(self.call, None))

    def mark_escaped(self) -> None:
        if self._has_escaped:
            return
        self._has_escaped = True
        for operand in list(self.scope.iter_used_operands(get_child(self.node, "body"))):
            value = read_operand(operand)
            escape_reachable(value)
            if not isinstance(value, Callback):  # `simulate_unknown_calls` still needs it.
                escape_operand(operand)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        signature = self.node.child_by_field_name("declarator")
        parameter_list = signature.child_by_field_name("parameters") if signature else None
        return evaluate_parameters(parameter_list, self.scope)

    @property
    def is_generic(self) -> bool:
        is_template = self.node.child_by_field_name("template_parameters") is not None
        return is_template or any(parameter.qualtype.type == AUTO for parameter in self.parameters)

    def copy(self) -> Closure:
        """Copy the closure. The copy of a mutable lambda has its own by-value captures."""
        if not self._mutable_captures:
            return self
        names = {
            name: _copy_capture(binding, self.scope, is_mutable=True)
            if name in self._mutable_captures
            else binding
            for name, binding in self.scope.names.items()
        }
        return Closure(self.node, replace(self.scope, names=names), self._mutable_captures)


def _deduce_types(
    template_parameters: Sequence[TemplateParameter],
    parameter_list: Node | None,
    arguments: Sequence[Argument],
    scope: Scope,
) -> None:
    scope.names.update(
        {
            template_parameter.name: make_placeholder(template_parameter.name)
            for template_parameter in template_parameters
        }
    )
    deduced: Bindings = {}
    parameters = evaluate_parameters(parameter_list, scope)
    for parameter, argument in zip(parameters, arguments, strict=False):
        rank_argument(parameter, ArgumentInfo.from_argument(argument), deduced)
    bind_template_parameters(
        [
            template_parameter
            for template_parameter in template_parameters
            if not template_parameter.is_pack
        ],
        (),
        scope,
        mark_deduced_types(deduced, parameters),
    )


def _copy_capture(binding: Binding, scope: Scope, is_mutable: bool) -> Binding:
    if not isinstance(binding, LValue) or binding.holds_references:
        return binding
    value = binding.load()
    if isinstance(value, Callback):
        value = value.copy()
    elif isinstance(binding, ReferenceView) and value.type != binding.type:
        value = Record(binding.type, {}, value)  # Object slicing: only the base is copied.
    return Variable(scope.interpreter, value, binding.type) if is_mutable else value


@EXPRESSIONS("lambda_expression")
def _evaluate_lambda(node: Node, scope: Scope) -> Value:
    signature = node.child_by_field_name("declarator")
    is_mutable = signature is not None and has_specifier(signature, b"mutable")

    copy_capture = partial(_copy_capture, scope=scope, is_mutable=is_mutable)
    # Every local name is bound now, so that one declared later cannot hide it.
    visible: dict[str, Binding] = {}
    for outer in reversed(list(scope.walk_outward())):
        visible.update(outer.names)
    captures = get_child(node, "captures")
    by_value = any(capture.text == b"=" for capture in captures.named_children)
    names = (
        {name: copy_capture(binding) for name, binding in visible.items()}
        if by_value
        else visible.copy()
    )
    by_reference_names = set()
    for capture in captures.named_children:
        tokens = (capture.prev_sibling, *capture.children[:1])
        by_reference = any(token is not None and token.type == "&" for token in tokens)
        if capture.type == "lambda_capture_initializer":
            operand = scope.evaluate_operand(get_child(capture, "right"))
            captured = (
                operand if by_reference else Variable(scope.interpreter, read_operand(operand))
            )
            name = get_node_text(get_child(capture, "left"))
            names[name] = captured if by_reference else copy_capture(captured)
            by_reference_names |= {name} if by_reference else set()
        elif capture.type == "identifier":
            entity = resolve_name(capture, scope)
            if isinstance(entity, LValue | Const | Symbolic):
                names[get_node_text(capture)] = entity if by_reference else copy_capture(entity)
        elif capture.type not in ("lambda_default_capture", "this"):
            raise UnsupportedError("the capture")
    inner = scope.create_child(names)
    if scope.this is not None and b"*this" in (captures.text or b""):
        inner.this = Variable(scope.interpreter, read_operand(scope.this))
    copies = (name for name, binding in names.items() if binding is not visible.get(name))
    mutable_captures = {
        name for name in copies if isinstance(names[name], Variable)
    } - by_reference_names
    return Closure(node, inner, mutable_captures)
