"""Compare a row with its kernel source under the row's options. This needs no host code."""

from collections.abc import Iterator, Sequence

from kdbcheck.check.matching.missing_kernels import build_missing_kernel
from kdbcheck.check.matching.model import (
    KernelRequest,
    MatchResult,
    MissingReason,
    SignatureChange,
    Undecided,
)
from kdbcheck.check.matching.variants import Variants, have_same_layout
from kdbcheck.kdb.codeobject.model import Kernel
from kdbcheck.model.contract.kernel_source.causes import UnknownCause, append_cause
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile, KernelSet
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Signature, infer_arg_names
from kdbcheck.model.signature.changes import SignatureChangeKind, classify_signature_change

_NO_METADATA_REASON = "the code object's metadata does not list the kernel's arguments"
_UNREADABLE_REASON = "the kernel's source could not be read under the row's options"
_UNLISTED_KERNELS_REASON = (
    "which kernels the source defines under the row's options could not be read"
)
_NO_KERNELS_REASON = "the source defines no kernel under the row's options"


def compare_with_source(
    file: KernelFile, rebuilt: KernelSet, kernels: Sequence[Kernel] | None
) -> MatchResult:
    if kernels is None:
        return MatchResult(undecided=(Undecided(_NO_METADATA_REASON),))
    cached = {kernel.name: kernel.signature for kernel in kernels}
    changes, undecided = [], []
    for name, signature in dict.fromkeys((kernel.name, kernel.signature) for kernel in kernels):
        if rebuilt.complete and name not in rebuilt.kernels:
            continue  # The source has no such kernel to launch.
        source = rebuilt.kernels.get(name)
        if source is None or source.signature is None:
            source = Variants.from_source(file, rebuilt, name).current or source
        location = source.source if source else None
        if signature is None:
            undecided.append(Undecided(_NO_METADATA_REASON, name, location))
        elif source is None or source.signature is None:
            undecided.append(
                _build_undecided(_UNREADABLE_REASON, rebuilt.get_cause(name), name, location)
            )
        elif _has_signature_changed(signature, source.signature):
            named_signature = infer_arg_names(signature, source.signature)
            changes.append(SignatureChange(name, named_signature, source.signature, source.source))
    undecided += _find_raised_limits(kernels, rebuilt)
    missing_requests = [
        KernelRequest(kernel.name, kernel.source, passes=kernel.signature)
        for kernel in rebuilt.kernels.values()
        if kernel.name not in cached
    ]
    removed_kernels = {
        name: cached_signature
        for name, cached_signature in cached.items()
        if name not in rebuilt.kernels
    }
    missing = (
        (build_missing_kernel(MissingReason.SOURCE, missing_requests, removed_kernels),)
        if missing_requests
        else ()
    )
    if rebuilt.complete and not rebuilt.kernels:
        undecided.append(Undecided(_NO_KERNELS_REASON, source=Location(file.path, 1)))
    elif not (rebuilt.complete or undecided or _contains_all_kernels(file, cached)):
        undecided.append(
            _build_undecided(_UNLISTED_KERNELS_REASON, rebuilt.cause, None, Location(file.path, 1))
        )
    return MatchResult((), tuple(changes), missing, tuple(undecided))


def _build_undecided(
    summary: str, cause: UnknownCause | None, kernel: str | None, source: Location | None
) -> Undecided:
    return Undecided(append_cause(summary, cause), kernel, cause.source if cause else source)


def _find_raised_limits(kernels: Sequence[Kernel], rebuilt: KernelSet) -> Iterator[Undecided]:
    """Yield an undecided result for each kernel whose source has a higher workgroup limit.

    A source raises its limit because some launch needs it, and that launch is unknown.
    """
    for kernel in kernels:
        source, cached = rebuilt.kernels.get(kernel.name), kernel.resources.max_workgroup_size
        if source and cached and cached < (source.workgroup_limit or 0):
            reason = (
                f"the cached kernel allows work-groups of {cached} and its source "
                f"{source.workgroup_limit}"
            )
            yield Undecided(reason, kernel.name, source.source)


def _has_signature_changed(cached: Signature, current: Signature) -> bool:
    if not have_same_layout(current, cached):
        return True
    return classify_signature_change(cached, current) in (
        SignatureChangeKind.ORDER,
        SignatureChangeKind.TYPE,
    )


def _contains_all_kernels(file: KernelFile, cached: dict[str, Signature | None]) -> bool:
    return file.names_complete and file.get_variants().keys() <= cached.keys()
