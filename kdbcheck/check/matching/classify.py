"""Decide whether a cached kernel is stale, from the host's launch and the kernel's source."""

from collections.abc import Iterator, Sequence
from enum import Flag, auto

from kdbcheck.check.matching.model import Classification, Mismatch, SignatureChange
from kdbcheck.check.matching.number_types import find_mistyped_launches
from kdbcheck.check.matching.variants import Variants, have_same_layout, select_launches
from kdbcheck.model.contract.compatibility import classify_launch, compare_launch
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.signature import Compatibility, Signature, infer_arg_names
from kdbcheck.model.signature.align import find_moved_names
from kdbcheck.model.signature.compare import DifferenceKind


class Cached(Flag):
    """How the cached binary compares with what the host passes."""

    AGREES = auto()
    REORDERED = auto()  # Same layout, but source and host both have a name at another offset.
    DIFFERS = auto()  # The next three flags are combined with this one.
    SHORT = auto()  # The launch omits last arguments, zeros follow, and another launch is exact.
    TOLERABLE = auto()  # MIOpen relies on such differences.
    EXTRA = auto()  # The differences include extra trailing values.
    IN_DOUBT = auto()  # The launch may never happen.
    HOST_UNKNOWN = auto()


class Source(Flag):
    """How the kernel's source, under the row's options, compares with the host and the binary."""

    AGREES = auto()  # with the host
    HARMLESS = auto()  # It differs from the host only as `Cached.SHORT` or `TOLERABLE` allow.
    DIFFERS = auto()  # from the host
    SAME = auto()  # as the binary
    CHANGED = auto()  # since the binary was built
    UNKNOWN = auto()
    MAY_BE_SAME = auto()  # It is unknown, and may well produce this binary.
    MAY_READ_MORE = auto()  # Assembly whose code may have changed without its metadata.
    ANY = SAME | CHANGED | UNKNOWN


# The first row that applies decides. A classification's value is the rule that reports it.
DECISION_TABLE = (
    # Cached binary        Kernel source                     Result
    # Special cases:
    (Cached.IN_DOUBT,      Source.ANY,                       Classification.UNDECIDED),
    (Cached.REORDERED,     Source.ANY,                       Classification.STALE),
    (Cached.SHORT,         Source.AGREES,                    Classification.STALE),
    (Cached.SHORT,         Source.ANY,                       Classification.SHORT),
    (Cached.EXTRA,         Source.MAY_READ_MORE,             Classification.UNDECIDED),
    (Cached.TOLERABLE,     Source.SAME,                      Classification.TOLERATED),
    (Cached.DIFFERS,       Source.MAY_BE_SAME,               Classification.UNDECIDED),
    # The general rule:
    (Cached.AGREES,        Source.DIFFERS,                   Classification.SOURCE_BUG),
    (Cached.AGREES,        Source.HARMLESS,                  Classification.SIGNATURE_CHANGED),
    (Cached.AGREES,        Source.AGREES | Source.UNKNOWN,   Classification.COMPATIBLE),
    (Cached.DIFFERS,       Source.DIFFERS,                   Classification.SOURCE_BUG),
    (Cached.DIFFERS,       Source.AGREES | Source.HARMLESS,  Classification.STALE),
    (Cached.DIFFERS,       Source.UNKNOWN,                   Classification.STALE),
    (Cached.HOST_UNKNOWN,  Source.CHANGED,                   Classification.SIGNATURE_CHANGED),
    (Cached.HOST_UNKNOWN,  Source.SAME | Source.UNKNOWN,     Classification.UNDECIDED),
)  # fmt: skip
HARMLESS = (Classification.SHORT, Classification.TOLERATED)


def look_up_classification(cached: Cached, source: Source) -> Classification:
    return next(row[2] for row in DECISION_TABLE if cached & row[0] and source & row[1])


def classify_mismatch(
    kernel: str,
    cached: Signature,
    launches: Sequence[Launch],
    variants: Variants,
    may_read_undeclared: bool,
) -> Iterator[Mismatch]:
    """Classify each of `launches` against a cached kernel, and yield those that do not agree.

    With `may_read_undeclared`, the source's code may read more arguments than it declares.
    """
    current, source_change = variants.signature, _compare_source_with_binary(cached, variants)
    named_signature = cached if current is None else infer_arg_names(cached, current)
    # An unchanged source describes the binary better: it also shows which values are integers.
    binary = current if current and source_change is Source.SAME else cached
    mistyped = find_mistyped_launches(launches, variants)
    launches = select_launches(launches, binary, variants)
    for launch in launches:
        cached_state = _compare_with_host(binary, launch, launches)
        if (
            cached_state is Cached.AGREES
            and source_change is Source.SAME
            and _is_reordered(cached, binary, launch)
        ):
            cached_state = Cached.REORDERED
        source_state = source_change | _compare_source_with_host(cached, variants, launch, launches)
        if may_read_undeclared and source_change is Source.SAME:
            source_state |= Source.MAY_READ_MORE
        result = look_up_classification(cached_state, source_state)
        if launch in mistyped:  # A binary does not record its types, so it is not known to agree.
            cached_state, result = Cached.DIFFERS, Classification.SOURCE_BUG
        if result is Classification.COMPATIBLE:
            continue
        if launch.doubt and result not in HARMLESS:
            result = look_up_classification(Cached.IN_DOUBT, source_state)
        binary_agrees, cause = cached_state is Cached.AGREES, variants.unknown_cause
        yield Mismatch(
            result,
            kernel,
            named_signature,
            launch,
            variants.current,
            binary_agrees,
            unknown_cause=cause,
        )


def classify_without_launch(
    kernel: str, cached: Signature, variants: Variants
) -> Iterator[SignatureChange]:
    """Classify a kernel whose launch is unresolved.

    That launch is reported as undecided elsewhere.
    """
    result = look_up_classification(
        Cached.HOST_UNKNOWN, _compare_source_with_binary(cached, variants)
    )
    if result is Classification.SIGNATURE_CHANGED:
        assert variants.current and variants.signature
        named_signature = infer_arg_names(cached, variants.signature)
        yield SignatureChange(kernel, named_signature, variants.signature, variants.current.source)


def _compare_with_host(kernel: Signature, launch: Launch, launches: Sequence[Launch]) -> Cached:
    comparison = compare_launch(launch, kernel)
    if comparison.fit is Compatibility.EXACT:
        return Cached.AGREES
    if comparison.fit is Compatibility.SHORT and _has_exact_launch(launches, kernel):
        return Cached.DIFFERS | Cached.SHORT
    if comparison.fit is not Compatibility.TOLERABLE:
        return Cached.DIFFERS
    if any(difference.fault is DifferenceKind.EXTRA for difference in comparison.differences):
        return Cached.DIFFERS | Cached.TOLERABLE | Cached.EXTRA
    return Cached.DIFFERS | Cached.TOLERABLE


def _compare_source_with_binary(cached: Signature, variants: Variants) -> Source:
    if variants.signature is None:
        return Source.UNKNOWN
    return Source.SAME if have_same_layout(variants.signature, cached) else Source.CHANGED


def _compare_source_with_host(
    cached: Signature, variants: Variants, launch: Launch, launches: Sequence[Launch]
) -> Source:
    if variants.signature is not None:
        rebuilt = _compare_with_host(variants.signature, launch, launches)
        if rebuilt is Cached.AGREES:
            return Source.AGREES
        return Source.DIFFERS if rebuilt is Cached.DIFFERS else Source.HARMLESS
    # The row's options do not determine the variant, so all variants are considered.
    if classify_launch(launch, cached) is Compatibility.EXACT:
        return Source.UNKNOWN
    if classify_launch(launch, cached) is Compatibility.TOLERABLE and variants.may_have_signature(
        cached
    ):
        return Source.MAY_BE_SAME
    if variants.unlisted:
        return Source.MAY_BE_SAME if _has_exact_launch(launches, cached) else Source.UNKNOWN
    fits = {classify_launch(launch, variant) for variant in variants.listed}
    return Source.DIFFERS if fits == {Compatibility.MISMATCH} else Source.UNKNOWN


def _is_reordered(cached: Signature, current: Signature, launch: Launch) -> bool:
    moved = find_moved_names(cached, current) & find_moved_names(cached, launch.signature)
    return bool(moved - find_moved_names(current, launch.signature))


def _has_exact_launch(launches: Sequence[Launch], kernel: Signature) -> bool:
    return any(classify_launch(launch, kernel) is Compatibility.EXACT for launch in launches)
