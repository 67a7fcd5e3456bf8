"""The signatures that compile options can produce for one kernel, and the launches for each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from kdbcheck.model.contract.compatibility import COMPATIBILITY_ORDER, classify_launch
from kdbcheck.model.contract.kernel_source.causes import UnknownCause
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile, KernelSet, SourceKernel
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Compatibility, Signature, compare_signatures

WORKING_FITS = (Compatibility.EXACT, Compatibility.TOLERABLE)


def have_same_layout(first: Signature, second: Signature) -> bool:
    return compare_signatures(host=first, kernel=second).fit is Compatibility.EXACT


@dataclass(frozen=True)
class Variants:
    """The variants of one kernel in the host's source: under a row's options, and under any."""

    current: SourceKernel | None = None  # under the row's options, if its arguments are known
    listed: tuple[Signature, ...] = ()  # under any options
    unlisted: bool = False  # whether it has variants besides these
    # whether the options selected `current`; if not, only its layout applies
    is_chosen: bool = False
    unknown_cause: UnknownCause | None = None  # why `current` is None

    @classmethod
    def from_source(cls, file: KernelFile | None, kernel_set: KernelSet, kernel: str) -> Variants:
        variants = file.get_variants().get(kernel, ()) if file else ()
        signatures = tuple(
            variant.signature for variant in variants if variant.signature is not None
        )
        is_unreadable = file is not None and not variants and not file.names_complete
        has_unlisted = is_unreadable or len(signatures) < len(variants)
        current = kernel_set.kernels.get(kernel)
        is_chosen = current is not None and current.signature is not None
        if not is_chosen:
            layouts = {signature.layout for signature in signatures}
            current = variants[0] if len(layouts) == 1 and not has_unlisted else None
        cause = None if current else kernel_set.get_cause(kernel)
        return cls(current, signatures, has_unlisted, is_chosen, cause)

    @property
    def signature(self) -> Signature | None:
        return self.current.signature if self.current else None

    def may_have_signature(self, signature: Signature) -> bool:
        """Return whether some options may compile the kernel with `signature`."""
        return self.unlisted or any(have_same_layout(variant, signature) for variant in self.listed)


def select_launches(
    all_launches: Sequence[Launch], cached: Signature, variants: Variants
) -> list[Launch]:
    """Return `all_launches` without those meant for another data type or another variant."""
    row_signature = variants.signature or cached

    def compute_distance(launch: Launch) -> list[int]:
        return [
            COMPATIBILITY_ORDER.index(classify_launch(launch, kernel))
            for kernel in (row_signature, cached)
        ]

    # If the options allow a line several data types, the row is for the best match.
    typed_launches: dict[Location, list[Launch]] = defaultdict(list)
    for launch in all_launches:
        if launch.data_types:
            typed_launches[launch.source].append(launch)
    launches = [launch for launch in all_launches if not launch.data_types]
    launches += [min(line, key=compute_distance) for line in typed_launches.values()]
    if variants.current is None and not variants.may_have_signature(cached):
        return launches
    # A launch of another variant belongs to other rows, provided that one is left for this row.
    other_variants = [
        variant for variant in variants.listed if not have_same_layout(variant, row_signature)
    ]
    kept = [
        launch
        for launch in launches
        if classify_launch(launch, row_signature) is Compatibility.EXACT
        or not any(
            classify_launch(launch, variant) is Compatibility.EXACT for variant in other_variants
        )
    ]
    has_working_launch = any(
        classify_launch(launch, kernel) in WORKING_FITS
        for launch in kept
        for kernel in (row_signature, cached)
    )
    return kept if has_working_launch else launches
