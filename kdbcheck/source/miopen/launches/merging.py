"""Convert resolved calls to launches, merging those that differ only in their path condition."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from kdbcheck.model.contract.launch import Launch, Options
from kdbcheck.model.location import Location
from kdbcheck.source.cpp.interpreter.state import Interpreter
from kdbcheck.source.miopen.launches.call_resolution import CallTarget, Resolution, ResolvedCall
from kdbcheck.source.miopen.launches.certainty import FeasibilityChecker
from kdbcheck.source.miopen.launches.data_types import infer_data_types
from kdbcheck.source.miopen.launches.options import tokenize_options
from kdbcheck.source.miopen.launches.site_scan import Site, make_site
from kdbcheck.source.miopen.launches.workgroups import compute_workgroup_sizes


def build_launches(
    resolutions: list[Resolution], interpreter: Interpreter
) -> list[tuple[Site, Launch]]:
    calls = [resolution for resolution in resolutions if isinstance(resolution, ResolvedCall)]
    by_kernel: dict[CallTarget, list[ResolvedCall]] = defaultdict(list)
    for call in calls:
        by_kernel[call.target].append(call)
    certainty = FeasibilityChecker(calls, len(calls) == len(resolutions), interpreter)
    return [
        launch
        for group in by_kernel.values()
        for launch in _merge_kernel_calls(group, certainty, interpreter)
    ]


def _merge_kernel_calls(
    calls: list[ResolvedCall], certainty: FeasibilityChecker, interpreter: Interpreter
) -> Iterable[tuple[Site, Launch]]:
    """Yield the launches of one kernel."""
    condition_solver, diagrams = interpreter.prover, interpreter.prover.diagrams
    merged: dict[object, list[ResolvedCall]] = defaultdict(list)
    for call in calls:
        merged[call.call.node, call.signature, call.packing, call.identity.options].append(call)
    conditions = [diagrams.disjoin_all(call.when for call in group) for group in merged.values()]
    has_several_layouts = len({call.signature.layout for call in calls}) > 1
    data_types = (
        infer_data_types(condition_solver, conditions)
        if has_several_layouts
        else [()] * len(merged)
    )
    for group, types in zip(merged.values(), data_types, strict=True):
        first = group[0]
        site = make_site(first.call.unit.path, first.call.node)
        file, name = (call or "" for call in first.target)
        launch = Launch(file, name, first.signature, Location(site.path, site.line), first.packing)
        launch = replace(
            launch, data_types=types, doubt=certainty.get_uncertainty_reason(first, bool(types))
        )
        for options, sizes in _group_sizes_by_options(group, certainty, interpreter).items():
            yield site, replace(launch, options=options, work_group_sizes=sizes)


def _group_sizes_by_options(
    calls: list[ResolvedCall], certainty: FeasibilityChecker, interpreter: Interpreter
) -> dict[Options, tuple[int, ...]]:
    """Return the workgroup sizes of equivalent `calls`, grouped by the options that they imply."""
    condition_solver, option_tokens = (
        interpreter.prover,
        tokenize_options(calls[0].identity.options, interpreter),
    )
    sizes = condition_solver.diagrams.merge_cases(
        case
        for call in calls
        for case in compute_workgroup_sizes(condition_solver, call.work_group, call.when).items()
    )
    if len(sizes) > 1:  # A size that may be infeasible must not cause a finding.
        sizes = condition_solver.diagrams.merge_cases(
            (size if certainty.is_certain(when) else None, when) for size, when in sizes.items()
        )
    grouped: dict[Options, list[int | None]] = defaultdict(list)
    for size, when in sizes.items():
        grouped[option_tokens.evaluate(when)].append(size)
    return {
        options: () if None in group else tuple(sorted(filter(None, group)))
        for options, group in grouped.items()
    }
