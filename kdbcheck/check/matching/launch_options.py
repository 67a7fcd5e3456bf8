"""Compare the launches of one kernel with its source, each under its own compile options."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from kdbcheck.check.matching.model import Classification, Mismatch, OversizedWorkgroup
from kdbcheck.check.matching.number_types import compute_typed_fit
from kdbcheck.check.matching.variants import WORKING_FITS
from kdbcheck.model.contract.compatibility import COMPATIBILITY_ORDER, classify_launch
from kdbcheck.model.contract.kernel_source.kernel_set import SourceKernel
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.contract.options import get_enabled_data_types
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Compatibility, Signature
from kdbcheck.support.patterns import is_pattern

Setting = Mapping[str, str]


class KernelUse(NamedTuple):
    """A launch, and the variants of the kernel that its options may produce."""

    launch: Launch
    variants: Sequence[SourceKernel]
    by_setting: Sequence[tuple[Setting, SourceKernel | None]]


class _Candidate(NamedTuple):
    fit: Compatibility
    kernel: SourceKernel
    takes: Signature
    option: str | None = None


def find_mismatches(calls: Sequence[KernelUse]) -> Iterator[Mismatch]:
    """Yield the mismatches of each line. For one setting, one matching data type is enough."""
    lines: dict[Location, list[KernelUse]] = defaultdict(list)
    for call in sorted(calls, key=lambda call: bool(call.launch.doubt)):
        lines[call.launch.source].append(call)
    for line in lines.values():
        closest_variants = [_find_closest_variant(call) for call in line]
        typed_candidates = [
            best
            for call, best in zip(line, closest_variants, strict=True)
            if call.launch.data_types
        ]
        layouts = set()
        for call, best in zip(line, closest_variants, strict=True):
            launch = call.launch
            if launch.data_types and best is not min(typed_candidates, key=_rank_candidate):
                best = None
            if best is None or best.fit is Compatibility.TOLERABLE:
                best = _find_mismatching_option(call, calls) or best
            if best and launch.signature.layout not in layouts:
                layouts.add(launch.signature.layout)
                kind, kernel = _classify_fit(launch, best.fit), best.kernel
                yield Mismatch(kind, kernel.name, best.takes, launch, kernel, option=best.option)


def find_oversized_workgroups(calls: Sequence[KernelUse]) -> Iterator[OversizedWorkgroup]:
    """Yield one launch for each line with a workgroup size that none of its options allow."""
    lines = set()
    for launch, _, by_setting in sorted(calls, key=lambda call: bool(call.launch.doubt)):
        kernels = [kernel for _, kernel in by_setting if kernel and kernel.workgroup_limit]
        if launch.source in lines or not kernels or len(kernels) < len(by_setting):
            continue
        widest = max(kernels, key=lambda kernel: kernel.workgroup_limit or 0)
        # If a name is computed, the larger sizes may belong to other kernels.
        select_size = min if is_pattern(launch.kernel_file) or is_pattern(launch.kernel) else max
        if (size := select_size(launch.work_group_sizes, default=0)) > (
            widest.workgroup_limit or 0
        ):
            lines.add(launch.source)
            yield OversizedWorkgroup(widest.name, launch, size, None, widest)


def _classify_fit(launch: Launch, fit: Compatibility) -> Classification:
    if fit is Compatibility.TOLERABLE:
        return Classification.TOLERATED
    return Classification.UNDECIDED if launch.doubt else Classification.SOURCE_BUG


def _find_closest_variant(call: KernelUse) -> _Candidate | None:
    """Return the variant closest to the launch; None if the launch matches or may match one."""
    candidates = []
    for variant in call.variants:
        kernel_signature = variant.signature
        if (
            kernel_signature is None
            or (fit := compute_typed_fit(call.launch, kernel_signature)) is Compatibility.EXACT
        ):
            return None
        candidates.append(_Candidate(fit, variant, kernel_signature))
    argument_count = len(call.launch.signature.args)
    return min(
        candidates,
        key=lambda candidate: (
            _rank_candidate(candidate),
            abs(len(candidate.takes.args) - argument_count),
        ),
        default=None,
    )


def _rank_candidate(candidate: _Candidate | None) -> int:
    return 0 if candidate is None else COMPATIBILITY_ORDER.index(candidate.fit)


def _find_mismatching_option(call: KernelUse, calls: Sequence[KernelUse]) -> _Candidate | None:
    """Find a value of one define under which the launch mismatches, regardless of the others.

    Each value that a launch lists does occur, but a combination of them may not.
    """
    if len(call.by_setting) < 2:
        return None
    setting_mismatches = [
        (setting, _find_setting_mismatch(call, setting, kernel, calls))
        for setting, kernel in call.by_setting
    ]
    for name in sorted({name for setting, _ in setting_mismatches for name in setting}):
        by_value: dict[str | None, list[_Candidate | None]] = defaultdict(list)
        for setting, mismatch in setting_mismatches:
            by_value[setting.get(name)].append(mismatch)
        for value, candidates in by_value.items():
            if (
                candidates[0]
                and all(candidates)
                and _is_for_type(call.launch, {name: value or "0"})
            ):
                option = f"no `{name}`" if value is None else f"`{name}={value or 1}`"
                return candidates[0]._replace(option=option)
    return None


def _find_setting_mismatch(
    call: KernelUse, setting: Setting, kernel: SourceKernel | None, calls: Sequence[KernelUse]
) -> _Candidate | None:
    """Return the launch's mismatch under `setting`, unless another launch may be using it."""
    if kernel is None or (kernel_signature := kernel.signature) is None:
        return None
    if (fit := classify_launch(call.launch, kernel_signature)) in WORKING_FITS:
        return None
    others = (other.launch for other in calls if other.launch.solvers == call.launch.solvers)
    if any(
        _may_have_setting(other, setting)
        and classify_launch(other, kernel_signature) in WORKING_FITS
        for other in others
    ):
        return None
    return _Candidate(fit, kernel, kernel_signature)


def _may_have_setting(launch: Launch, setting: Setting) -> bool:
    values = {define.name: define.values for define in launch.options.defines}
    return all(value in (values.get(name) or (value,)) for name, value in setting.items())


def _is_for_type(launch: Launch, setting: Setting) -> bool:
    """Return whether `setting` selects the data type of `launch`.

    A type dispatch also includes types that never occur.
    """
    return not launch.data_types or not get_enabled_data_types(setting).isdisjoint(
        launch.data_types
    )
