"""Detect an integer passed for a floating-point number, or the reverse; only source shows this."""

from collections.abc import Sequence

from kdbcheck.check.matching.variants import WORKING_FITS, Variants
from kdbcheck.model.contract.compatibility import classify_launch
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.signature import Compatibility, Signature
from kdbcheck.model.signature.changes import find_type_mismatches

# An assembly kernel's metadata is only descriptive, and MIOpen's declares many unused slots as
# floats.
_TYPED_SOURCES = (".cl", ".cpp", ".hip")


def is_mistyped(launch: Launch, kernel_signature: Signature) -> bool:
    return launch.kernel_file.endswith(_TYPED_SOURCES) and bool(
        find_type_mismatches(launch.signature, kernel_signature)
    )


def compute_typed_fit(launch: Launch, kernel_signature: Signature) -> Compatibility:
    """Return how well `launch` matches `kernel_signature`, including the types of numbers."""
    return (
        Compatibility.MISMATCH
        if is_mistyped(launch, kernel_signature)
        else classify_launch(launch, kernel_signature)
    )


def find_mistyped_launches(launches: Sequence[Launch], variants: Variants) -> list[Launch]:
    """Return the `launches` mistyped for a row and not meant for another type or variant."""
    if (kernel_signature := variants.signature) is None:
        return []
    candidates = [launch for launch in launches if is_mistyped(launch, kernel_signature)]
    working_lines = {
        launch.source
        for launch in launches
        if candidates and compute_typed_fit(launch, kernel_signature) in WORKING_FITS
    }
    other_variants = variants.listed if working_lines or not variants.is_chosen else ()
    return [
        launch
        for launch in candidates
        if launch.source not in working_lines
        if not any(
            compute_typed_fit(launch, other) is Compatibility.EXACT for other in other_variants
        )
    ]
