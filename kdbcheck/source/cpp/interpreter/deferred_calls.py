"""Calls of functions that the tree declares.

A call that cannot launch anything is deferred: its result, and what it writes through references,
are terms that run the body only if a launch depends on them.

Some calls are also `costly`: their numeric results stay unknown even then, while strings and
objects are still evaluated. A misclassification costs time or precision, but the types stay
correct. There are two kinds.

The first has a long body or a loop, and mostly computes sizes that no name or layout depends on.

The second computes an integer from an unknown object, such as a tensor's length. A body that
returns literals is exempt: it probably selects one of a few modes, which a kernel's name may
contain.
"""

import re
from collections.abc import Sequence

from kdbcheck.source.cpp.frontend.declarations import DeclKind
from kdbcheck.source.cpp.frontend.syntax import LOOP_KEYWORD, get_node_text
from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.conversions import Argument, as_class_view
from kdbcheck.source.cpp.interpreter.declarators import QualType, evaluate_qualtype
from kdbcheck.source.cpp.interpreter.functions import (
    Prologue,
    as_variable,
    bind_parameters,
    run_function,
)
from kdbcheck.source.cpp.interpreter.lookup import is_derived_from
from kdbcheck.source.cpp.interpreter.lvalues import (
    Address,
    LValue,
    Operand,
    ReferenceView,
    Variable,
    escape_operand,
    havoc_operand,
    havoc_targets,
    read_operand,
)
from kdbcheck.source.cpp.interpreter.overloads import Function
from kdbcheck.source.cpp.interpreter.packs import Pack
from kdbcheck.source.cpp.interpreter.scope import AUTO, get_type_scope
from kdbcheck.source.cpp.interpreter.state import VOID_VALUE, Interpreter
from kdbcheck.source.cpp.symbolic.choices import choose_value
from kdbcheck.source.cpp.symbolic.sequences import as_items, read_element
from kdbcheck.source.cpp.symbolic.types import SIZE, Type, make_library_type
from kdbcheck.source.cpp.symbolic.values import (
    ABSENT,
    Const,
    Record,
    SymbolicTerm,
    Value,
    force_value,
    make_items,
    may_any_launch,
)

_SUMMARY = make_library_type("outcome")  # a call's result, followed by each value that it wrote
_THIS = QualType(AUTO, is_reference=True)
_MAX_SHORT_BODY_LENGTH = 900  # characters, without spaces
_RETURNS_CONSTANT = re.compile(rb"(?:return|[?:])\s*-?\d+\s*[;:]")

_ACCESSOR = re.compile(rb"\{\s*return\s[\w.\[\]]+;\s*\}")
_RETURNED = re.compile(r"\breturn\b(.*?)(?:<<|;)", re.DOTALL)


def call_function(
    function: Function,
    this: Operand | None,
    arguments: Sequence[Argument],
    prologue: Prologue | None = None,
) -> Operand:
    interpreter = function.scope.interpreter
    arguments = _escape_aliased_arguments(function, arguments)
    operands = bind_parameters(function.parameters, arguments, function.scope)
    stateless = interpreter.profile.stateless_classes
    if this is not None and (not function.changes_this or this.type.name in stateless):
        this = read_operand(this)
    if (lvalue := _evaluate_accessor(function, this, operands)) is not None:
        return lvalue
    inputs = [read_operand(operand) for operand in (*operands, this) if operand is not None]
    launches = may_any_launch(inputs) or function.declaration.name in interpreter.eager
    returned = _find_chained_variable(function, this, operands)
    if function.is_readable and (launches or interpreter.intercept):
        result = run_function(function, this, operands, prologue)
    else:
        result = DeferredCall(function, this, operands, arguments, prologue).apply_summary()
    if returned is not None:
        return returned
    if function.result.is_writable or _is_writable_pointer(function.result):
        _havoc_leaked(function, [this, *(argument.operand for argument in arguments)])
    return result


def _escape_aliased_arguments(
    function: Function, arguments: Sequence[Argument]
) -> Sequence[Argument]:
    """Mark as escaped a variable that is passed by two references, if one may modify it."""
    pairs = zip(function.parameters, arguments, strict=False)
    references = [(p.qualtype, a.operand) for p, a in pairs if p.qualtype.is_reference]
    shared = [
        operand
        for qualtype, operand in references
        if qualtype.is_writable and isinstance(operand, LValue)
        if sum(operand == other for _, other in references) > 1
    ]
    for operand in shared:
        escape_operand(operand)
    return (
        [Argument.from_operand(argument.operand, argument.node) for argument in arguments]
        if shared
        else arguments
    )


def _evaluate_accessor(
    function: Function, this: Operand | None, operands: Sequence[Operand]
) -> LValue | None:
    """Return the lvalue that an accessor such as `T& f() { return part; }` returns."""
    body = function.body if function.result.is_writable and function.is_readable else None
    if body is None or not _ACCESSOR.fullmatch(body.text or b""):
        return None
    names = (parameter.name for parameter in function.parameters)
    scope = function.scope.create_child(dict(zip(names, operands, strict=True)))
    scope.this = this
    lvalue = scope.evaluate_operand(body.named_children[0].named_children[0])
    return (
        lvalue
        if isinstance(lvalue, LValue) and function.result.type in (AUTO, lvalue.type)
        else None
    )


def _is_writable_pointer(result: QualType) -> bool:
    is_typed = result.type.kind == "pointer" and result.type.element.kind != "void"
    return is_typed and not result.points_to_const


def _find_chained_variable(
    function: Function, this: Operand | None, operands: Sequence[Operand]
) -> LValue | None:
    """Return the variable that a chaining function returns: `return *this`, `return s << x`."""
    if not function.result.is_reference or not function.is_readable or function.body is None:
        return None
    bindings = dict(
        zip((parameter.name for parameter in function.parameters), operands, strict=True)
    )
    names = {expression.strip() for expression in _RETURNED.findall(get_node_text(function.body))}
    returned = {**bindings, "*this": this}.get(names.pop()) if len(names) == 1 else None
    return returned if isinstance(returned, LValue) else None


def _havoc_leaked(function: Function, operands: Sequence[Operand | None]) -> None:
    """Make unknown the `operands` that a returned reference may point into.

    Later writes through that reference would be untracked.
    """
    written = [function.changes_this]
    written += (parameter.qualtype.is_writable for parameter in function.parameters)
    for operand, is_written in zip(operands, written, strict=False):
        # `auto&&` mostly forwards a value, which nothing then writes to.
        is_forwarded = (
            function.result.type == AUTO and (operand or VOID_VALUE).type.family != "vector"
        )
        if is_written and not is_forwarded and operand is not None:
            havoc_targets(read_operand(operand))
            havoc_operand(operand)


def _classify_body(declaration: Declaration) -> tuple[bool, bool]:
    """Return whether a body is long or loops, and whether it returns an integer literal."""
    body = declaration.whole.child_by_field_name("body")
    code = b"" if body is None else body.text or b""
    is_long = len(b"".join(code.split())) > _MAX_SHORT_BODY_LENGTH or bool(
        LOOP_KEYWORD.search(code)
    )
    return is_long, bool(_RETURNS_CONSTANT.search(code))


def _is_caller_variable(operand: Operand, caller_operands: Sequence[Operand | None]) -> bool:
    """Whether a parameter is one of the caller's variables."""
    target = operand.target if isinstance(operand, ReferenceView) else operand
    return any(
        other is operand or other is target or _is_view_of(other, target)
        for other in caller_operands
    )


def _is_view_of(operand: Operand | None, target: Operand) -> bool:
    return (
        isinstance(operand, ReferenceView)
        and operand.target is target
        and isinstance(target, LValue)
    )


def _has_pointer_to(this: Operand | None, type_: Type) -> bool:
    """Return whether `this` has a field in which a method may store a pointer to `type_`."""
    scope = get_type_scope(this.type) if this is not None else None
    if scope is None or scope.declaration is None:
        return False
    members = (member for same_name in scope.declaration.members.values() for member in same_name)
    pointers = (x for x in members if x.kind is DeclKind.VARIABLE and b"*" in (x.node.text or b""))
    return any(evaluate_qualtype(x.whole, x.node, scope).type.element == type_ for x in pointers)


def _as_parameter(qualtype: QualType, variable: Variable) -> Operand:
    value = variable.load()
    if isinstance(value, Pack):  # The caller's variables are no longer accessible.
        return Pack([item.value for item in value.items])
    operand = value if qualtype.is_const else variable
    is_base = qualtype.type.kind == "class" and is_derived_from(value.type, qualtype.type)
    return as_class_view(operand, qualtype.type) if is_base else operand


class DeferredCall:
    """A call whose body runs only when its result, or something it wrote, is needed."""

    def __init__(
        self,
        function: Function,
        this: Operand | None,
        operands: list[Operand],
        arguments: Sequence[Argument],
        prologue: Prologue | None,
    ) -> None:
        self._function, self._prologue = function, prologue
        # One entry per parameter, and the last for `this`.
        self._inputs: list[Value] = []
        self._by_address: set[int] = set()
        self._outputs: dict[int, LValue] = {}
        qualtypes = [*(parameter.qualtype for parameter in function.parameters), _THIS]
        caller_operands = [argument.operand for argument in arguments] + [this]
        pairs = zip(qualtypes, [*operands, this or VOID_VALUE], strict=True)
        for index, (qualtype, operand) in enumerate(pairs):
            value = read_operand(operand)
            if isinstance(value, Address):
                self._by_address.add(index)
                if not qualtype.points_to_const and isinstance(value.target, LValue):
                    self._outputs[index] = value.target
                    if function.changes_this and _has_pointer_to(this, value.held.type):
                        escape_operand(value.target)
                value = read_operand(value.target)
            elif isinstance(value, Pack):
                for pack_operand in value.operands if qualtype.is_writable else ():
                    havoc_operand(
                        pack_operand if _is_caller_variable(pack_operand, caller_operands) else None
                    )
            elif isinstance(operand, LValue) and _is_caller_variable(operand, caller_operands):
                self._outputs[index] = operand
            elif not qualtype.points_to_const:
                havoc_targets(value)
            self._inputs.append(value)

    def apply_summary(self) -> Value:
        function, result = self._function, self._function.result
        interpreter = function.scope.interpreter
        label = (function.declaration, function.scope.parent, *function.scope.names.values())
        expand = (lambda: self._evaluate_body(interpreter)) if function.is_readable else None
        summary = interpreter.make_opaque(_SUMMARY, label, *self._inputs, expand=expand)
        summary.costly = self._is_costly()
        for number, output in enumerate(self._outputs.values(), start=1):
            changed = read_element(summary, Const(SIZE, number), output.type)
            if isinstance(changed, SymbolicTerm) and output.type.kind == "class":
                changed.costly = False  # Most of an object's fields are as they were before.
            output.store(changed)
        outcome = force_value(summary) if result.type == AUTO else summary
        return read_element(outcome, Const(SIZE, 0), result.type)

    def _is_costly(self) -> bool:
        """Return whether a numeric result should stay unknown instead of being evaluated."""
        declaration, interpreter = self._function.declaration, self._function.scope.interpreter
        is_long, returns_constants = interpreter.cache_per_program(
            declaration, lambda: _classify_body(declaration)
        )
        reads_unknown_object = self._function.result.type.kind in ("signed", "unsigned") and any(
            value.type.kind == "class" and not isinstance(value, Record) for value in self._inputs
        )
        return is_long or (reads_unknown_object and not returns_constants)

    def _evaluate_body(self, interpreter: Interpreter) -> Value | None:
        with interpreter.isolate_execution():
            qualtypes = [parameter.qualtype for parameter in self._function.parameters]
            variables = [
                Variable(
                    interpreter,
                    value,
                    self._outputs[index].type if index in self._outputs else None,
                )
                for index, value in enumerate(self._inputs)
            ]
            operands: list[Operand] = []
            for index, (qualtype, variable) in enumerate(zip(qualtypes, variables, strict=False)):
                if index in self._by_address:
                    operands.append(as_variable(qualtype, Address(variable), self._function.scope))
                else:
                    operands.append(_as_parameter(qualtype, variable))
            this: Operand | None = (
                variables[-1] if len(qualtypes) in self._outputs else self._inputs[-1]
            )
            result = run_function(
                self._function, None if this == VOID_VALUE else this, operands, self._prologue
            )
            # An opaque call on inputs is more informative than a completely unknown tuple.
            is_unknown = result.type.family == "tuple" and as_items(result) is None
            if interpreter.state.dead or (is_unknown and not self._outputs):
                return None
            if result.type.kind == "text":  # A path that throws has no name and no options.
                result = choose_value(interpreter.path_condition, result, ABSENT)
            return make_items(
                _SUMMARY, [result, *(variables[index].load() for index in self._outputs)]
            )
