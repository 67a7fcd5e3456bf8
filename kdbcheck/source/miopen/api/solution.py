"""A solver: `GetSolution` lists kernels, and its factory turns them into an invoker."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from kdbcheck.source.cpp.frontend.syntax import NamePart
from kdbcheck.source.cpp.interpreter.calls import METHODS, Call, call_method, call_operand
from kdbcheck.source.cpp.interpreter.conversions import Argument
from kdbcheck.source.cpp.interpreter.lvalues import Operand, read_operand
from kdbcheck.source.cpp.interpreter.names import resolve_parts
from kdbcheck.source.cpp.interpreter.objects import list_all_fields
from kdbcheck.source.cpp.interpreter.scope import AUTO
from kdbcheck.source.cpp.interpreter.type_names import as_type
from kdbcheck.source.cpp.symbolic.choices import read_member
from kdbcheck.source.cpp.symbolic.sequences import as_items
from kdbcheck.source.cpp.symbolic.types import TEXT, Type, make_library_type
from kdbcheck.source.cpp.symbolic.values import (
    Input,
    Item,
    Items,
    Symbolic,
    Value,
    force_value,
    make_term,
    match_operands,
)
from kdbcheck.source.miopen.api.entry import EntryPoint
from kdbcheck.source.miopen.api.model import DIMENSIONS, KERNEL, KernelHandle, KernelIdentity
from kdbcheck.source.miopen.profile import NAMESPACE


@METHODS("AnyInvokeParams.CastTo")
def _cast_invoke_params(call: Call) -> Operand | None:
    target = call.get_template_type()
    return None if target is None else make_term(target, "as", call.this)


@dataclass(frozen=True)
class Solution:
    """The result of `GetSolution`: kernels, and the factory of their invoker."""

    kernels: Items | None  # None when the list is not known
    factory: Value


def evaluate_solution(entry: EntryPoint) -> Solution | None:
    """Run `GetSolution` and read its result; None if the result is not a solution."""
    result, return_type = entry.run(), entry.function.result.type
    return read_solution(result, result.type if return_type == AUTO else return_type)


def read_solution(result: Value, type_: Type) -> Solution | None:
    """Read the kernels and the factory of `result`; None if `type_` has no such fields."""
    fields = {field.name: field.type for field in list_all_fields(type_)}
    if "construction_params" not in fields or "invoker_factory" not in fields:
        return None
    infos, factory = (
        read_member(result, name, fields[name])
        for name in ("construction_params", "invoker_factory")
    )
    if factory.type.name == "optional":
        factory = read_member(factory, "value", make_library_type("function"))
    info_items = as_items(infos)
    if info_items is None:
        return Solution(None, factory)
    kernels = (
        Item(item.present, KernelHandle(_read_identity(item.value))) for item in info_items.items
    )
    return Solution(Items(make_library_type("vector", KERNEL), tuple(kernels)), factory)


def _read_identity(info: Value) -> KernelIdentity:
    file, name, options = (
        read_member(info, field, TEXT) for field in ("kernel_file", "kernel_name", "comp_options")
    )
    return KernelIdentity(file, name, options, read_member(info, "l_wk", DIMENSIONS))


def run_invoker(entry: EntryPoint, solution: Solution) -> Value:
    """Create the invoker and run it, as a convolution's caller does; return its parameters."""
    scope, node = entry.scope, entry.function.declaration.node

    def call(callee: Value, *values: Value) -> Value:
        function = Call(
            scope, node, "", [Argument.from_operand(value) for value in values], (), callee
        )
        return read_operand(call_operand(function))

    def resolve_type(name: str) -> Type:
        # A plug-in's entry point is outside the library's namespace.
        return as_type(resolve_parts((NamePart(name),), replace(scope, usings=(NAMESPACE,))), name)

    kernels = solution.kernels or Symbolic(make_library_type("vector", KERNEL), may_launch=True)
    parameters = Input(resolve_type("AnyInvokeParams"))
    call(call(solution.factory, kernels), Input(resolve_type("Handle")), parameters)
    return parameters


def evaluate_preconditions(entry: EntryPoint) -> list[Value]:
    """Return the conjuncts of `IsApplicable`: a solver never runs on a problem that it rejects."""
    if entry.this is None:
        return []
    arguments = [Argument.from_operand(value) for value in entry.arguments[:2]]
    for call_arguments in (arguments, arguments[:1]):
        node = entry.function.declaration.node
        result = read_operand(
            call_method(Call(entry.scope, node, "IsApplicable", call_arguments, (), entry.this))
        )
        if result.type.kind == "bool":
            for call in match_operands(result, "element")[:1]:
                force_value(call)  # regardless of its length
            return list(_iter_conjuncts(result))
    return []


def _iter_conjuncts(condition: Value) -> Iterator[Value]:
    pending = [condition]
    while pending:
        current = force_value(pending.pop())
        if operands := match_operands(current, "and"):
            pending += reversed(operands)
        else:
            yield current
