"""Resolving each call to the kernels that it may reach, path by path."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kdbcheck.model.contract.launch import Packing
from kdbcheck.model.signature.model import Signature
from kdbcheck.source.cpp.frontend.syntax import UnsupportedError
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.cpp.symbolic.diagrams import NEVER, Diagram
from kdbcheck.source.cpp.symbolic.string_patterns import UNKNOWN_TEXT, enumerate_patterns
from kdbcheck.source.cpp.symbolic.values import ABSENT, Value
from kdbcheck.source.miopen.api.cached_kernel import find_stored_identities
from kdbcheck.source.miopen.api.model import (
    CacheEntry,
    KernelAdded,
    KernelCall,
    KernelHandle,
    KernelIdentity,
)
from kdbcheck.source.miopen.launches.argument_lists import enumerate_argument_lists
from kdbcheck.source.miopen.launches.launcher import is_aligned_to_size
from kdbcheck.source.miopen.launches.options import tokenize_options
from kdbcheck.source.miopen.launches.packing import iter_argument_layouts, pack_arguments

_ONLY_WILDCARDS = re.compile(r"[*_]*(\.\w*)?\**")


class CallTarget(NamedTuple):
    """Patterns for a kernel's file and name; None where nothing is known."""

    file: str | None
    name: str | None


@dataclass(frozen=True)
class ResolvedCall:
    """A launch whose kernel and arguments are known on some paths."""

    call: KernelCall
    when: Diagram
    target: CallTarget
    identity: KernelIdentity
    signature: Signature
    packing: Packing
    work_group: Value


@dataclass(frozen=True)
class UnresolvedCall:
    """A launch that could not be resolved, and the reason."""

    call: KernelCall
    reason: str
    target: CallTarget = CallTarget(None, None)  # noqa: RUF009
    lacks_names: bool = False  # The function's callers may supply the names.


Resolution = ResolvedCall | UnresolvedCall


def normalize_pattern(spelling: str) -> str | None:
    return None if _ONLY_WILDCARDS.fullmatch(spelling) else re.sub(r"\*+", "*", spelling)


def resolve_call(
    call: KernelCall, assumption: Diagram, interpreter: Interpreter
) -> Iterator[Resolution]:
    condition_solver = interpreter.prover
    reached = condition_solver.diagrams.conjoin(
        assumption, condition_solver.to_diagram(call.condition)
    )
    for kernel, when in condition_solver.iter_cases(call.kernel, reached):
        if kernel == ABSENT:
            continue
        if not isinstance(kernel, KernelHandle):
            yield UnresolvedCall(call, "which kernel it calls is not known", lacks_names=True)
            continue
        identities = [(kernel.origin, when)] if isinstance(kernel.origin, KernelIdentity) else []
        if isinstance(kernel.origin, CacheEntry):
            added = [event for event in interpreter.events if isinstance(event, KernelAdded)]
            identities = find_stored_identities(kernel.origin, when, added, condition_solver)
        if not identities:
            yield UnresolvedCall(
                call, "no `AddKernel` beside it stores the cached kernel", lacks_names=True
            )
        for identity, condition in identities:
            buildable = tokenize_options(identity.options, interpreter).buildable
            yield from _resolve_with_identity(
                call,
                kernel,
                identity,
                condition_solver.diagrams.conjoin(condition, buildable),
                interpreter,
            )


def _resolve_with_identity(
    call: KernelCall,
    kernel: KernelHandle,
    identity: KernelIdentity,
    when: Diagram,
    interpreter: Interpreter,
) -> Iterator[Resolution]:
    try:
        layouts = list(_iter_signatures(call, kernel, when, interpreter))
    except UnsupportedError as error:
        for file, name, _ in iter_kernel_names(identity, when, interpreter):
            yield UnresolvedCall(
                call, str(error), CallTarget(normalize_pattern(file), normalize_pattern(name))
            )
        return
    for signature, packing, condition in layouts:
        for file, name, reached in iter_kernel_names(identity, condition, interpreter):
            target = CallTarget(normalize_pattern(file), normalize_pattern(name))
            if None in target or UNKNOWN_TEXT in file or UNKNOWN_TEXT in name:
                unknown_part = "file" if target.file is None or UNKNOWN_TEXT in file else "name"
                yield UnresolvedCall(
                    call, f"the kernel's {unknown_part} is not known", target, lacks_names=True
                )
            else:
                workgroup = kernel.work_group or identity.work_group
                yield ResolvedCall(call, reached, target, identity, signature, packing, workgroup)


def iter_kernel_names(
    identity: KernelIdentity, when: Diagram, interpreter: Interpreter
) -> Iterator[tuple[str, str, Diagram]]:
    for file, condition in enumerate_patterns(interpreter.prover, identity.file, when).items():
        for name, reached in enumerate_patterns(
            interpreter.prover, identity.name, condition
        ).items():
            if file and name:  # A function returns an empty string if it finds no kernel.
                yield file, name, reached


def _iter_signatures(
    call: KernelCall, kernel: KernelHandle, when: Diagram, interpreter: Interpreter
) -> Iterator[tuple[Signature, Packing, Diagram]]:
    condition_solver, diagrams = interpreter.prover, interpreter.prover.diagrams
    cooperative = condition_solver.to_diagram(kernel.cooperative)
    packings: Sequence[tuple[Packing, Diagram]] = [
        (Packing.VECTOR if call.is_vector else Packing.VARIADIC, diagrams.negate(cooperative)),
        (Packing.COOPERATIVE, cooperative),
    ]
    for arguments, condition in enumerate_argument_lists(condition_solver, call.arguments, when):
        for packing, packing_condition in packings:
            if (reached := diagrams.conjoin(condition, packing_condition)) != NEVER:
                by_size = packing is not Packing.COOPERATIVE and is_aligned_to_size(
                    interpreter,
                    call.is_vector,
                    (layout.alignment for layout in iter_argument_layouts(arguments)),
                )
                yield pack_arguments(arguments, by_size), packing, reached
