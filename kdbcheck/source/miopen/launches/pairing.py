"""Use kernel sources to confirm kernel and layout pairs that the host code leaves uncertain.

If unrelated conditions select the kernel and the layout, every pair is derived, though only some
may occur. Each kernel is still launched with some layout, and each layout passed to some kernel.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from kdbcheck.model.contract.compatibility import classify_launch
from kdbcheck.model.contract.kernel_source.builds import KernelBuilds
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.signature import Compatibility
from kdbcheck.source.miopen.launches.certainty import GUARDED, UNCORRELATED
from kdbcheck.support.grouping import group_by
from kdbcheck.support.patterns import is_pattern


def confirm_pairs(
    launches: Sequence[Launch], kernel_files: Mapping[str, KernelFile]
) -> tuple[Launch, ...]:
    """Clear the reason `UNCORRELATED` from each launch whose result is independent of the pairing.

    A mismatch stays uncertain if its kernel and its layout may each match another launch.
    """
    compare = cache(partial(_compare_with_kernels, kernel_files))
    by_kernel = group_by(launches, lambda launch: (launch.kernel_file, launch.kernel))
    by_layout = group_by(launches, lambda launch: (launch.source, launch.signature.layout))

    def may_any_match(group: Sequence[Launch]) -> bool:
        return any(
            matches - {Compatibility.MISMATCH, Compatibility.SHORT}
            for launch in group
            for matches in compare(launch)
        )

    def is_confirmed(launch: Launch) -> bool:
        if launch.doubt == GUARDED:
            return (
                not any(compare(launch))
                or may_any_match([launch])
                or not may_any_match(by_layout[launch.source, launch.signature.layout])
            )
        return launch.doubt == UNCORRELATED and (
            all(Compatibility.EXACT in matches for matches in compare(launch))
            or not may_any_match(by_kernel[launch.kernel_file, launch.kernel])
            or not may_any_match(by_layout[launch.source, launch.signature.layout])
        )

    return tuple(
        replace(launch, doubt=None) if is_confirmed(launch) else launch for launch in launches
    )


def _compare_with_kernels(
    kernel_files: Mapping[str, KernelFile], launch: Launch
) -> list[set[Compatibility | None]]:
    """Compare `launch` with each variant of each kernel that it names; None if unknown."""
    file = None if is_pattern(launch.kernel_file) else kernel_files.get(launch.kernel_file)
    if file is None:
        return [{None}]
    builds = KernelBuilds(file, launch.options)
    kernels = builds.find_matching_kernels(launch.kernel)
    if not kernels and builds.may_define(launch.kernel):
        return [{None}]
    return [
        {
            None if variant.signature is None else classify_launch(launch, variant.signature)
            for variant in variants
        }
        for variants in kernels.values()
    ]
