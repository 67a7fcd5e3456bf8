"""One version of a kernel file and its launches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from kdbcheck.check.changes.keys import Overlap, compute_key_overlap
from kdbcheck.model.contract.compatibility import COMPATIBILITY_ORDER, classify_launch
from kdbcheck.model.contract.kernel_source.builds import KernelBuilds, enumerate_define_combinations
from kdbcheck.model.contract.kernel_source.causes import UnknownCause
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile, KernelSet
from kdbcheck.model.contract.launch import Launch, Options
from kdbcheck.model.contract.lookup import FileLaunches, LaunchIndex, may_launch
from kdbcheck.model.signature import Compatibility, Signature
from kdbcheck.model.signature.align import normalize_arg_name
from kdbcheck.model.signature.changes import (
    SignatureChangeKind,
    classify_signature_change,
    find_retyped_args,
)
from kdbcheck.model.signature.model import cache_by_signature
from kdbcheck.support.patterns import is_pattern

NO_SITES = FileLaunches((), ())  # for a file that is proven not to be in the source


@dataclass(frozen=True, eq=False)
class FileVersion:
    """One side of a kernel file's comparison."""

    file: KernelFile | None  # None when the contract does not have its source
    sites: FileLaunches
    index: LaunchIndex  # of the whole source
    _builds: dict[Options, KernelBuilds] = field(default_factory=dict)
    _evaluated: dict[Options, list[KernelSet]] = field(default_factory=dict)

    @cached_property
    def options(self) -> tuple[Options, ...]:
        """The distinct options that the file is compiled with."""
        return tuple(dict.fromkeys(launch.options for launch in self.sites.launches))

    def compute_overlap(self, options: Options) -> Overlap:
        """Return whether a launch with `options` finds rows of this version's resolved launches."""
        return max(
            (overlap for _, overlap in self.iter_overlapping_keys(options)), default=Overlap.NONE
        )

    def iter_overlapping_keys(self, options: Options) -> Iterator[tuple[Options, Overlap]]:
        """Yield this version's options whose rows a launch with `options` may find."""
        overlaps = (
            (own_options, compute_key_overlap(own_options, options)) for own_options in self.options
        )
        return (
            (own_options, overlap)
            for own_options, overlap in overlaps
            if overlap is not Overlap.NONE
        )

    def has_same_code_as(self, other: FileVersion) -> bool:
        return have_same_code(self.file, other.file)

    def is_defined(self, kernel: str, options: Options) -> bool | None:
        """Return whether some row built with `options` may contain `kernel`; None if unknown."""
        kernel_sets = self._evaluate_kernel_sets(options)
        if any(kernel in kernel_set.kernels for kernel_set in kernel_sets):
            return True
        if all(kernel_set.complete for kernel_set in kernel_sets) and not is_pattern(kernel):
            return False
        return (
            None
            if self.has_kernel_name(kernel) or self.get_builds(options).may_define(kernel)
            else False
        )

    def find_cause(self, kernel: str, options: Options) -> UnknownCause | None:
        """Return why `kernel` is not known under `options`."""
        return next(
            filter(
                None,
                (
                    kernel_set.get_cause(kernel)
                    for kernel_set in self._evaluate_kernel_sets(options)
                ),
            ),
            None,
        )

    def find_digest_cause(self) -> UnknownCause | None:
        """Return why the file has no digest, which is that it or an include could not be read."""
        return self.file.find_names_cause() if self.file and not self.file.digest else None

    def has_kernel_name(self, kernel: str) -> bool:
        """Return whether the source defines `kernel` under some options."""
        return bool(self.get_builds(Options()).find_matching_kernels(kernel))

    def get_workgroup_limit(self, kernel: str, options: Options) -> int | None:
        """Return the highest limit of `kernel` under `options`, or None unless all are known."""
        variants = (
            kernel_set.kernels.get(kernel) for kernel_set in self._evaluate_kernel_sets(options)
        )
        limits = [variant.workgroup_limit or 0 for variant in variants if variant]
        return max(limits) if limits and all(limits) else None

    def _evaluate_kernel_sets(self, options: Options) -> list[KernelSet]:
        if options not in self._evaluated:
            file = self.file or KernelFile("", "")
            define_sets, unknown = enumerate_define_combinations(options, file.options)
            self._evaluated[options] = [
                file.evaluate(defines, unknown, options.complete) for defines in define_sets
            ]
        return self._evaluated[options]

    def get_builds(self, options: Options) -> KernelBuilds:
        if options not in self._builds:
            self._builds[options] = KernelBuilds(self.file or KernelFile("", ""), options)
        return self._builds[options]

    def list_signatures(self, kernel: str, options: Options) -> list[Signature | None]:
        """Return the possible signatures of `kernel` under `options`; None means any signature."""
        called = self.get_builds(options).find_matching_kernels(kernel)
        signatures = [variant.signature for variants in called.values() for variant in variants]
        return signatures or [None]

    def find_called_signature(self, kernel: str, launch: Launch) -> Signature | None:
        """Return the signature of the variant of `kernel` that `launch` calls, if known."""
        variants = self.list_signatures(kernel, launch.options)
        best = min(
            filter(None, variants),
            key=lambda variant: _compute_variant_distance(launch, variant),
            default=None,
        )
        if best is None or (
            None in variants and classify_launch(launch, best) is not Compatibility.EXACT
        ):
            return None
        return best

    def is_absent(self, kernel: str) -> bool:
        """Return whether the source is proven not to define `kernel` for any launch of it."""
        launch_options = {launch.options for launch in self.sites.find_launches(kernel)} or {
            Options()
        }
        return not any(
            self.get_builds(options).find_matching_kernels(kernel)
            or self.get_builds(options).may_define(kernel)
            for options in launch_options
        )

    def is_compiled(self, kernel: str) -> bool:
        """Return whether the options of some launch from the file also compile `kernel`."""
        file = self.file or KernelFile("", "")
        for options in self.options:
            define_sets, unknown = enumerate_define_combinations(options, file.options)
            if any(kernel in file.evaluate(defines, unknown).kernels for defines in define_sets):
                return True
        return False

    def iter_launched_names(self) -> Iterable[str]:
        """Yield the launched kernel names, with patterns expanded where the source allows."""
        for launch in self.sites.launches:
            builds = self.get_builds(launch.options)
            literal_names = [
                name for name in builds.find_matching_kernels(launch.kernel) if not is_pattern(name)
            ]
            yield from literal_names
            if not literal_names or builds.may_define(launch.kernel):
                yield launch.kernel

    def has_unresolved_launch(self, kernel: str) -> bool:
        """Return whether an unresolved site may be the one that launches `kernel`."""
        if self.sites.launches or self.sites.unresolved:
            return may_launch(self.sites.unresolved, kernel)
        return self.sites is not NO_SITES and may_launch(self.index.unknown_file_sites, kernel)


def have_same_code(first: KernelFile | None, second: KernelFile | None) -> bool:
    """Return whether two files provably differ only in comments, whitespace and parameter names."""
    if first is None or second is None:
        return False
    pairs = ((first.digest, second.digest), (first.code_digest, second.code_digest))
    return any(
        first_digest and first_digest == second_digest for first_digest, second_digest in pairs
    )


def _compute_variant_distance(launch: Launch, variant: Signature) -> tuple[int, ...]:
    """Return a sort key that is lower the more likely `launch` is to call `variant`."""
    launch_signature = launch.signature
    return (
        COMPATIBILITY_ORDER.index(classify_launch(launch, variant)),
        -count_shared_names(launch_signature, variant),
        abs(len(launch_signature.args) - len(variant.args)),
        len(find_retyped_args(launch_signature, variant)),
    )


def have_same_arguments(first: Signature, second: Signature) -> bool:
    return classify_signature_change(first, second) is SignatureChangeKind.NONE


@cache_by_signature
def count_shared_names(first: Signature, second: Signature) -> int:
    return len(
        {normalize_arg_name(arg) for arg in first.args if arg.name}
        & {*map(normalize_arg_name, second.args)}
    )


def compute_signature_similarity(first: Signature, second: Signature) -> tuple[int, int]:
    """Return a sort key that is higher the more likely one is a later version of the other."""
    return count_shared_names(first, second), -abs(first.bytes - second.bytes)
