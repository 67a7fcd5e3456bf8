"""Cache comparisons without findings, so that the next run need not decompress those rows."""

import hashlib
import json

from kdbcheck.check.scan.checked_kdb import CheckedKdb
from kdbcheck.model.results.depth import RecompileOutcome
from kdbcheck.support.cache import Cache

# The outcome of a comparison, and whether both sides list all their kernels' arguments.
CachedComparison = tuple[RecompileOutcome, bool]


class ComparisonCache:
    """One cache entry for each KDB, in which a comparison is keyed by the bytes of both sides."""

    def __init__(self, checked: CheckedKdb, cache: Cache, clang_version: str) -> None:
        self._cache = cache
        self._entry_name = f"agreements {checked.kdb.path.absolute()} {clang_version}"
        self._loaded_comparisons = json.loads(cache.load(self._entry_name) or "{}")
        self._current_comparisons: dict[str, tuple[str, bool]] = {}
        # The scan has checked each readable row against its hash.
        self._hashes = {row.id: row.stored.md5 for row in checked.kdb.iter_rows()}

    def compute_key(self, row_id: int, fresh_binary: bytes, *parameters: object) -> str:
        digest = hashlib.sha256(repr((self._hashes[row_id], parameters)).encode())
        digest.update(fresh_binary)
        return digest.hexdigest()[:32]

    def get(self, key: str) -> CachedComparison | None:
        if (cached := self._loaded_comparisons.get(key)) is None:
            return None
        self._current_comparisons[key] = cached
        return RecompileOutcome(cached[0]), cached[1]

    def add(self, key: str, comparison: CachedComparison) -> None:
        self._current_comparisons[key] = (comparison[0].value, comparison[1])

    def save(self) -> None:
        if self._current_comparisons.keys() != self._loaded_comparisons.keys():
            self._cache.save(self._entry_name, json.dumps(self._current_comparisons).encode())
