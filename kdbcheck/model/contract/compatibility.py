"""The compatibility of a launch with a kernel."""

from kdbcheck.model.contract.launch import Launch, Packing
from kdbcheck.model.signature import Compatibility, Signature
from kdbcheck.model.signature.compare import ZEROED_TAIL_BYTES, Comparison, compare_signatures
from kdbcheck.support.patterns import is_pattern

COMPATIBILITY_ORDER = (
    Compatibility.EXACT,
    Compatibility.TOLERABLE,
    Compatibility.SHORT,
    Compatibility.MISMATCH,
)


def compare_launch(launch: Launch, kernel: Signature) -> Comparison:
    """Compare what a launch passes with what a kernel reads."""
    return compare_signatures(
        host=launch.signature,
        kernel=kernel,
        by_address=launch.packing is Packing.COOPERATIVE,
        zeroed_tail=ZEROED_TAIL_BYTES if launch.packing is Packing.VARIADIC else 0,
    )


def classify_launch(launch: Launch, kernel: Signature) -> Compatibility:
    return compare_launch(launch, kernel).fit


def find_oversized_workgroup(launch: Launch, limit: int | None) -> int | None:
    """Return a workgroup size above `limit` that is certain for any row that matches `launch`.

    If a run-time value is part of the key or the name, it may also select the size, and then only
    the smallest size is certain.
    """
    sizes = launch.work_group_sizes
    if limit is None or not sizes:
        return None
    has_runtime_options = not launch.options.complete or any(
        define.values is None for define in launch.options.defines
    )
    varies = has_runtime_options or is_pattern(launch.kernel_file) or is_pattern(launch.kernel)
    size = min(sizes) if varies else max(sizes)
    return size if size > limit else None
