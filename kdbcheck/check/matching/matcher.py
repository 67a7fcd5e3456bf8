"""Match rows against one contract, caching each distinct comparison."""

from collections.abc import Callable, Hashable, Sequence

from kdbcheck.check.matching.file_matcher import FileMatcher, get_kernel_key
from kdbcheck.check.matching.model import MatchResult, Undecided
from kdbcheck.check.matching.number_types import compute_typed_fit
from kdbcheck.kdb.codeobject.model import Kernel
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.signature import Compatibility, Signature
from kdbcheck.model.signature.align import find_moved_names
from kdbcheck.support.bounded_dict import BoundedDict

# Takes a row's options and processor. Equal inputs return the identical object.
MatchFunction = Callable[[str, str | None], MatchResult | None]

_NO_METADATA_RESULT = MatchResult(
    undecided=(Undecided("the code object has no metadata, so its kernels' arguments are unknown"),)
)


class Matcher:
    """Keeps one `FileMatcher` for each distinct kernel file and list of cached kernels."""

    def __init__(self, index: LaunchIndex, built_from: Contract | None = None) -> None:
        self._index, self._built_from = index, built_from
        # Keyed by `id`, since hashing a signature is slow. Each value keeps its key's objects
        # alive.
        self._file_matchers: BoundedDict[Hashable, FileMatcher] = BoundedDict(8192)
        self._exact_match_cache: BoundedDict[tuple[int, int], tuple[bool, Signature]] = BoundedDict(
            65536
        )

    def prepare_match(self, kernel_file: str, kernels: Sequence[Kernel] | None) -> MatchFunction:
        """Compare `kernels` once, and return a function that completes the match for a row."""
        if kernels is None:
            return lambda _options, _processor: _NO_METADATA_RESULT
        key = (kernel_file, *map(get_kernel_key, kernels))
        matcher = self._file_matchers.get(key) or self._file_matchers.put(
            key,
            FileMatcher(
                self._index,
                kernel_file,
                kernels,
                self._is_exact_match,
                self._may_have_outdated_metadata(kernel_file),
            ),
        )
        return matcher.match_options

    def _may_have_outdated_metadata(self, kernel_file: str) -> bool:
        """Return whether `kernel_file` is assembly whose code may be newer than the rows."""
        if not kernel_file.endswith(".s"):
            return False
        current_file, built_file = (
            (contract.kernel_files or {}).get(kernel_file) if contract else None
            for contract in (self._index.contract, self._built_from)
        )
        # A contract that predates code digests keeps its previous verdicts.
        return bool(
            current_file
            and current_file.code_digest
            and current_file.code_digest != (built_file and built_file.code_digest)
        )

    def _is_exact_match(self, launch: Launch, signature: Signature) -> bool:
        key = id(launch), id(signature)
        cache_entry = self._exact_match_cache.get(key)
        if cache_entry is None:
            exact = compute_typed_fit(launch, signature) is Compatibility.EXACT
            in_order = not find_moved_names(signature, launch.signature)
            cache_entry = self._exact_match_cache.put(key, (exact and in_order, signature))
        return cache_entry[0]
