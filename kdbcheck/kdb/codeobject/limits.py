"""Limits far above any real binary, which bound the time and memory that a malicious one uses."""

from kdbcheck.kdb.codeobject.model import CodeObjectError

MAX_BUNDLE_BYTES = 128 * 2**20
MAX_BUNDLE_ENTRIES = 256
MAX_NOTE_BYTES = 16 * 2**20
MAX_NOTES = 4096
MAX_KERNELS = 50_000
MAX_KERNEL_METADATA_BYTES = 2**20
MAX_YAML_BYTES = 4 * 2**20
MAX_YAML_DEPTH = 32


def require_within_limit(limit: int, amount: int, unit: str) -> None:
    if amount > limit:
        raise CodeObjectError(f"it has {amount:,} {unit}, past the limit of {limit:,}")
