"""Match one list of cached kernels against all of the host's launches from their file."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from kdbcheck.check.matching.classify import classify_mismatch, classify_without_launch
from kdbcheck.check.matching.missing_kernels import find_missing_kernels
from kdbcheck.check.matching.model import (
    Classification,
    MatchResult,
    Mismatch,
    OversizedWorkgroup,
    Undecided,
)
from kdbcheck.check.matching.number_types import compute_typed_fit
from kdbcheck.check.matching.unknown_file_sites import check_unknown_file_sites
from kdbcheck.check.matching.variants import Variants, have_same_layout
from kdbcheck.check.matching.workgroups import find_workgroup_faults
from kdbcheck.kdb.codeobject.model import Kernel
from kdbcheck.kdb.store.keys import parse_options
from kdbcheck.model.contract.kernel_source.builds import KernelBuilds
from kdbcheck.model.contract.kernel_source.kernel_set import KernelSet, SourceKernel
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.contract.lookup import LaunchIndex, may_launch
from kdbcheck.model.contract.options import (
    Defines,
    can_produce_defines,
    collect_value_sensitive_defines,
    select_launches,
)
from kdbcheck.model.signature import Compatibility, Signature
from kdbcheck.support.bounded_dict import BoundedDict

_UNKNOWN_SOURCE = KernelSet({}, complete=False)


class FileMatcher:
    """Matches one list of cached kernels with the launches from their file.

    Checks that do not depend on options run once; the rest run once for each distinct set of
    relevant options.
    """

    def __init__(
        self,
        index: LaunchIndex,
        kernel_file: str,
        kernels: Sequence[Kernel],
        is_exact: Callable[[Launch, Signature], bool],
        may_read_undeclared: bool,
    ) -> None:
        self._kernels = kernels = list(
            {get_kernel_key(kernel): kernel for kernel in kernels}.values()
        )
        self._is_exact, self._may_read_undeclared = is_exact, may_read_undeclared
        self._sites = sites = index.find_file_launches(kernel_file)
        self._file = (index.contract.kernel_files or {}).get(kernel_file)
        self._cached_signatures = {kernel.name: kernel.signature for kernel in kernels}
        self._launches_by_kernel = {
            name: launches
            for name in self._cached_signatures
            if (launches := sites.find_launches(name))
        }
        self._unknown_file_sites = index.find_unknown_file_sites(kernel_file)
        self._undecided = tuple(self._find_undecided())
        # The kernels that may have a finding under some options.
        self._kernels_to_check = [
            kernel
            for kernel in kernels
            if kernel.name in self._launches_by_kernel and not self._is_always_compatible(kernel)
        ]
        self._always_compatible = bool(self._launches_by_kernel) and not (
            self._kernels_to_check
            or self._undecided
            or self._unknown_file_sites
            or self._may_have_missing_kernel()
        )

    def match_options(self, options: str, processor: str | None) -> MatchResult | None:
        """Match under a row's `options`. Return None if no options could produce a finding."""
        if self._always_compatible:
            return None
        defines = parse_options(options).defines
        key = processor, tuple(defines), tuple(map(defines.get, self._deciding))
        return self._results.get(key) or self._results.put(
            key, self._match_defines(defines, processor)
        )

    @cached_property
    def _results(self) -> BoundedDict[Hashable, MatchResult]:
        return BoundedDict(1024)

    @cached_property
    def _deciding(self) -> tuple[str, ...]:
        source_defines = self._file.options if self._file else ()
        return tuple(collect_value_sensitive_defines(self._sites.launches).union(source_defines))

    @cached_property
    def _under_any_options(self) -> KernelSet:
        return self._file.evaluate({}, others_unset=False) if self._file else _UNKNOWN_SOURCE

    def _is_always_compatible(self, kernel: Kernel) -> bool:
        """Return whether the binary and the source agree with every launch under all options."""
        current = self._under_any_options.kernels.get(kernel.name)
        if self._file and not (current and current.signature is not None):
            return False
        launches, limit = self._launches_by_kernel[kernel.name], kernel.resources.max_workgroup_size
        if current and current.workgroup_limit != limit:
            return False
        is_within_limit = not limit or all(
            size <= limit for launch in launches for size in launch.work_group_sizes
        )
        return is_within_limit and self._are_all_exact(launches, kernel, current)

    def _are_all_exact(
        self, launches: Sequence[Launch], kernel: Kernel, current: SourceKernel | None
    ) -> bool:
        signatures = (kernel.signature, current.signature if current else None)
        return all(
            self._is_exact(launch, signature)
            for signature in signatures
            if signature
            for launch in launches
        )

    def _may_have_missing_kernel(self) -> bool:
        file, cached, defined = self._file, self._cached_signatures, self._under_any_options
        if file is None or all(name in cached for name in self._sites.names):
            return False
        if defined.complete:
            return not defined.kernels.keys() <= cached.keys()
        return not (file.names_complete and file.get_variants().keys() <= cached.keys())

    def _match_defines(self, defines: Defines, processor: str | None) -> MatchResult:
        file, sites = self._file, self._sites
        rebuilt = file.evaluate(defines, processor=processor) if file else _UNKNOWN_SOURCE
        matching_launches = [
            launch for launch in sites.launches if can_produce_defines(launch.options, defines)
        ]
        changes = (
            change
            for name, cached in self._cached_signatures.items()
            if cached
            and name not in self._launches_by_kernel
            and may_launch(sites.unresolved, name)
            for change in classify_without_launch(
                name, cached, Variants.from_source(file, rebuilt, name)
            )
        )
        missing = find_missing_kernels(
            sites, matching_launches, self._cached_signatures, file, rebuilt
        )
        mismatches = self._find_mismatches(defines, rebuilt, is_key_built=bool(matching_launches))
        faults = [*self._find_workgroup_faults(defines, rebuilt)]
        result = MatchResult(
            tuple(mismatches),
            tuple(changes),
            tuple(missing),
            (*self._undecided, *(fault for fault in faults if isinstance(fault, Undecided))),
            tuple(fault for fault in faults if isinstance(fault, OversizedWorkgroup)),
        )
        return check_unknown_file_sites(
            result, self._unknown_file_sites, self._kernels, file, rebuilt
        )

    def _find_workgroup_faults(
        self, defines: Defines, rebuilt: KernelSet
    ) -> Iterator[OversizedWorkgroup | Undecided]:
        for kernel in self._kernels_to_check:
            launches = select_launches(self._launches_by_kernel[kernel.name], defines)
            matching_launches = [
                launch for launch in launches if can_produce_defines(launch.options, defines)
            ]
            limit, current = kernel.resources.max_workgroup_size, rebuilt.kernels.get(kernel.name)
            unconditional_kernel = self._under_any_options.kernels.get(kernel.name)
            is_fixed = bool(unconditional_kernel and unconditional_kernel.workgroup_limit)
            unique_faults = {
                (
                    type(fault),
                    fault.launch.source if isinstance(fault, OversizedWorkgroup) else 0,
                ): fault
                for fault in find_workgroup_faults(
                    kernel.name, limit, current, matching_launches, is_fixed
                )
            }
            yield from unique_faults.values()

    def _find_mismatches(
        self, defines: Defines, rebuilt: KernelSet, is_key_built: bool
    ) -> Iterator[Mismatch]:
        for cached_kernel in self._kernels_to_check:
            kernel, cached = cached_kernel.name, cached_kernel.signature
            launches = select_launches(self._launches_by_kernel[kernel], defines)
            if cached is None or self._are_all_exact(
                launches, cached_kernel, rebuilt.kernels.get(kernel)
            ):
                continue
            variants = Variants.from_source(self._file, rebuilt, kernel)
            all_mismatches = classify_mismatch(
                kernel, cached, launches, variants, self._may_read_undeclared
            )
            # Among launches with the same line and layout, a certain one sorts last and is kept.
            unique_mismatches = {
                (mismatch.launch.source, mismatch.launch.signature.layout): mismatch
                for mismatch in sorted(
                    all_mismatches, key=lambda mismatch: not mismatch.launch.doubt
                )
            }
            current = variants.signature
            if can_produce_defines(launches[0].options, defines):
                yield from unique_mismatches.values()
            # A row also contains its file's other kernels, built with options not meant for them.
            elif not (is_key_built and current and have_same_layout(current, cached)):
                differing = (
                    mismatch
                    for mismatch in unique_mismatches.values()
                    if not mismatch.binary_agrees
                )
                yield from map(self._classify_under_launch_options, differing)

    def _classify_under_launch_options(self, mismatch: Mismatch) -> Mismatch:
        """Change a source bug to stale if it occurs only under options that the host dropped."""
        if mismatch.kind is not Classification.SOURCE_BUG or self._file is None:
            return mismatch
        variants = KernelBuilds(self._file, mismatch.launch.options).kernels.get(
            mismatch.kernel, ()
        )
        fits = (
            variant.signature and compute_typed_fit(mismatch.launch, variant.signature)
            for variant in variants
        )
        if all(fit in (Compatibility.SHORT, Compatibility.MISMATCH) for fit in fits):
            return mismatch
        return replace(mismatch, kind=Classification.STALE)

    def _find_undecided(self) -> Iterator[Undecided]:
        is_named = self._sites.launches or self._sites.unresolved
        if not (
            is_named
            or any(may_launch(self._unknown_file_sites, name) for name in self._cached_signatures)
        ):
            yield Undecided("no launch in the contract names the row's kernel file")
        for source, site in {site.source: site for site in self._sites.unresolved}.items():
            reason = f"a launch from the row's kernel file is not resolved: {site.reason}"
            yield Undecided(reason, site.kernel, source, site.solvers)
        for kernel in self._kernels:
            if kernel.signature is None and (launches := self._launches_by_kernel.get(kernel.name)):
                reason = "the code object's metadata does not list the kernel's arguments"
                yield Undecided(reason, kernel.name, launches[0].source, launches[0].solvers)


def get_kernel_key(kernel: Kernel) -> Hashable:
    """Return the fields of `kernel` that matching reads.

    The signature is keyed by `id`: equal signatures are one object, and are slow to hash.
    """
    return kernel.name, id(kernel.signature), kernel.resources.max_workgroup_size
