"""The maximum workgroup size that a kernel's attributes allow."""

import functools
from collections.abc import Iterator, Sequence

from kdbcheck.source.kernels.c.kernels import KernelDefinition, is_workgroup_attribute
from kdbcheck.source.kernels.c.scopes import DeclarationScope
from kdbcheck.source.kernels.c.tokens import (
    enumerate_configurations,
    get_spellings,
    split_at_commas,
)
from kdbcheck.source.kernels.c.types import TypeResolver
from kdbcheck.source.kernels.expressions import TokenCursor
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError


def compute_workgroup_limit(
    types: TypeResolver, kernel: KernelDefinition, scope: DeclarationScope
) -> int:
    builder, cases = types.builder, []
    conflict = builder.add_unknown("the kernel's attributes give different work-group limits")
    try:
        for guard, tokens in enumerate_configurations(kernel.attributes, kernel.when, types.guards):
            limits = set(_iter_limits(types, get_spellings(tokens), scope))
            limits = limits or {builder.add_constant(types.language.workgroup_limit)}
            cases.append((guard, limits.pop() if len(limits) == 1 else conflict))
    except UnsupportedSyntaxError as error:
        return builder.add_error(error)
    return types.guards.select_term(cases, kernel.when, conflict)


def _iter_limits(
    types: TypeResolver, tokens: Sequence[str], scope: DeclarationScope
) -> Iterator[int]:
    builder, source = types.builder, types.builder.source
    cursor, depth = TokenCursor(tokens, source), 0
    while cursor.peek():
        name = cursor.consume().strip("_")
        depth += (name == "(") - (name == ")")
        if not is_workgroup_attribute(name):
            if "$" in name and not depth:
                raise UnsupportedSyntaxError(
                    f"the undefined macro `{name}` may be an attribute", source
                )
            continue
        arguments = split_at_commas(cursor.consume_group("(", ")"), source)
        numbers = [types.evaluate_integer(argument, scope) for argument in arguments]
        match name, numbers:
            case ("launch_bounds", [maximum, *_]) | ("amdgpu_flat_work_group_size", [_, maximum]):
                yield maximum
            case "reqd_work_group_size", [_, _, _]:
                yield functools.reduce(functools.partial(builder.add_binary, "*"), numbers)
            case _:
                raise UnsupportedSyntaxError(
                    f"`{name}` cannot take {len(numbers)} arguments", source
                )
