"""A plug-in's entry point: a function with C linkage that returns or outputs a solution.

The library finds it by name at run time, so no call in the tree leads to it.
"""

from collections.abc import Sequence

from kdbcheck.source.cpp.frontend.unit import Declaration
from kdbcheck.source.cpp.interpreter.conversions import construct_value
from kdbcheck.source.cpp.interpreter.functions import as_variable, run_function
from kdbcheck.source.cpp.interpreter.lvalues import (
    Address,
    Operand,
    Variable,
    dereference_pointer,
    read_operand,
)
from kdbcheck.source.cpp.interpreter.scope import Scope
from kdbcheck.source.cpp.symbolic.choices import map_alternatives
from kdbcheck.source.cpp.symbolic.types import Type
from kdbcheck.source.cpp.symbolic.values import Const, Value, force_value
from kdbcheck.source.miopen.api.entry import EntryPoint
from kdbcheck.source.miopen.api.solution import Solution, read_solution
from kdbcheck.source.miopen.profile import SOLUTION_CLASS


def is_plugin_entry(function: Declaration, redeclarations: Sequence[Declaration]) -> bool:
    """Return whether the head of `function` names a solution, and a declaration has C linkage."""
    name = SOLUTION_CLASS.encode()
    return (
        name in function.unit.code
        and any(declaration.has_c_linkage for declaration in redeclarations)
        and name in function.heading
    )


def run_plugin_entry(entry: EntryPoint) -> Solution | None:
    """Run `entry`, and read the solution in its result or in its last output parameter."""
    function, scope = entry.function, entry.scope
    operands: list[Operand] = []
    output: Operand | None = None
    for parameter, value in zip(function.parameters, entry.arguments, strict=True):
        qualtype = parameter.qualtype
        is_output_pointer = qualtype.type.kind == "pointer" and not qualtype.points_to_const
        if qualtype.is_writable and _find_solution_type(qualtype.type):
            output = Variable(scope.interpreter, _make_empty_value(qualtype.type, scope))
            operands.append(output)
        elif is_output_pointer and _find_solution_type(qualtype.type.element):
            output = Variable(scope.interpreter, _make_empty_value(qualtype.type.element, scope))
            operands.append(as_variable(qualtype, Address(output), scope))
        else:
            operands.append(as_variable(qualtype, value, scope))
    result = run_function(function, None, operands)
    if _find_solution_type(function.result.type):
        output = result
    type_ = None if output is None else _find_solution_type(output.type)
    if output is None or type_ is None:
        return None

    def dereference(pointer: Value) -> Value:
        return (
            _make_empty_value(type_, scope)
            if isinstance(pointer, Const)
            else read_operand(dereference_pointer(pointer))
        )

    value = force_value(read_operand(output))
    return read_solution(
        value if value.type == type_ else map_alternatives(value, dereference), type_
    )


def _find_solution_type(type_: Type) -> Type | None:
    """Return the solution class if `type_` is that class, or a pointer to it."""
    target = type_.element if type_.kind == "pointer" else type_
    return target if target.name == SOLUTION_CLASS else None


def _make_empty_value(type_: Type, scope: Scope) -> Value:
    """Return a null pointer, or a solution with no kernels."""
    return Const(type_, 0) if type_.kind == "pointer" else construct_value(type_, [], scope)
