"""`handle.GetKernels(algorithm, key)`: the launch takes its names from the sibling `AddKernel`."""

from collections.abc import Iterable

from kdbcheck.source.cpp.interpreter.calls import METHODS, Call
from kdbcheck.source.cpp.interpreter.lvalues import Operand
from kdbcheck.source.cpp.symbolic.choices import format_value
from kdbcheck.source.cpp.symbolic.condition_solver import ConditionSolver
from kdbcheck.source.cpp.symbolic.diagrams import NEVER, Diagram
from kdbcheck.source.cpp.symbolic.logic import make_equal
from kdbcheck.source.cpp.symbolic.sequences import GeneratedSequence
from kdbcheck.source.cpp.symbolic.types import SIZE, make_library_type
from kdbcheck.source.cpp.symbolic.values import FALSE, ZERO, Input
from kdbcheck.source.miopen.api.model import (
    KERNEL,
    CacheEntry,
    KernelAdded,
    KernelHandle,
    KernelIdentity,
)


@METHODS("Handle.GetKernels")
def _get_kernels(call: Call) -> Operand | None:
    if len(call.values) != 2:
        return None
    algorithm, size = format_value(call.values[0]), Input(SIZE)
    missed = make_equal(size, ZERO)
    return GeneratedSequence(
        make_library_type("vector", KERNEL),
        size,
        lambda index: KernelHandle(CacheEntry(algorithm, index, missed)),
    )


@METHODS("Handle.GetKernel")
def _get_first_kernel(call: Call) -> Operand | None:
    return (
        KernelHandle(CacheEntry(format_value(call.values[0]), ZERO, FALSE)) if call.values else None
    )


def find_stored_identities(
    entry: CacheEntry,
    when: Diagram,
    added: Iterable[KernelAdded],
    condition_solver: ConditionSolver,
) -> list[tuple[KernelIdentity, Diagram]]:
    """Return the kernels that an earlier call would have stored as `entry` after a cache miss."""
    diagrams, missed = condition_solver.diagrams, condition_solver.to_diagram(entry.missed)
    sizes = diagrams.collect_variables(missed)
    same_key, same_branch = [], []
    for event in added:
        stored = condition_solver.to_diagram(event.condition)
        reached = diagrams.conjoin(when, diagrams.drop_quantified(stored, sizes.__contains__))
        reached = diagrams.conjoin(
            reached, condition_solver.to_diagram(make_equal(entry.index, event.index))
        )
        keyed = diagrams.conjoin(
            reached, condition_solver.to_diagram(make_equal(entry.algorithm, event.algorithm))
        )
        if keyed != NEVER:
            same_key.append((event.identity, keyed))
        elif reached != NEVER and diagrams.implies(stored, missed):
            same_branch.append((event.identity, reached))
    # If the two keys differ, the branch is never taken today, but a one-typo change would enable
    # it.
    return same_key or same_branch
