"""A cache of code objects, keyed by every input that affects them. Failures are not cached."""

import functools
import hashlib
import os
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from compression import zstd

from kdbcheck.rocm.compiler.selection import AnyToolchain
from kdbcheck.rocm.compiler.staging import StagedFile
from kdbcheck.rocm.compiler.toolchain import Toolchain
from kdbcheck.support.cache import Cache

_MAX_BYTES = 2**30
_SEARCH_PATH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "COMPILER_PATH")
_COMPILER_VARIABLES = (
    *_SEARCH_PATH_VARIABLES,
    *("CCC_OVERRIDE_OPTIONS", "HIP_PATH", "LLVM_PATH", "ROCM_PATH", "LD_LIBRARY_PATH"),
    *("AMD_COMGR_DRIVER_OPTIONS_APPEND", "HIPRTC_COMPILE_OPTIONS_APPEND"),
    "HIPRTC_LINK_OPTIONS_APPEND",
)
_CONFIGURATION = re.compile(r"^(?:Configuration file|Loaded library): (.+)$", re.MULTILINE)
_PREREQUISITE = re.compile(r"(?:\\[ #]|\S)+")


class BuildCache:
    """The cached builds of one toolchain.

    They are stored in a separate directory, so that they never evict a contract. As in ccache, an
    entry lists the system headers that the build read, and is valid until one of them changes.
    """

    def __init__(self, cache: Cache, toolchain: AnyToolchain, version_output: str) -> None:
        self._cache = Cache(cache.folder and cache.folder / "builds", _MAX_BYTES)
        self._start_time_ns = time.time_ns()
        self._get_stat_signature = functools.cache(_read_stat_signature)
        self._digest_header_list = functools.cache(
            lambda header_list: self._compute_digest(_decode_paths(header_list))
        )
        variables = [os.environ.get(name) for name in _COMPILER_VARIABLES]
        files = [*_list_toolchain_paths(toolchain), *_CONFIGURATION.findall(version_output)]
        self._toolchain_key = repr([version_output, variables, self._compute_digest(files)])
        self._has_new_entries = False

    def load(self, source: StagedFile, arguments: Sequence[str]) -> bytes | None:
        if (compressed := self._cache.load(self._make_key(source, arguments))) is None:
            return None
        digest, header_list, code_object = zstd.decompress(compressed).split(b"\n", 2)
        return code_object if digest == self._digest_header_list(header_list) else None

    def save(
        self,
        source: StagedFile,
        arguments: Sequence[str],
        code_object: bytes,
        dependencies: Iterable[str],
    ) -> None:
        """Store `code_object`, unless a change to one of its `dependencies` could go undetected."""
        headers = [path for path in dependencies if not source.covers_path(path)]
        stat_signatures = [
            self._get_stat_signature(path) if os.path.isabs(path) else None for path in headers
        ]
        if all(signature and signature[1] < self._start_time_ns for signature in stat_signatures):
            entry = (
                self._compute_digest(headers),
                b"\0".join(map(os.fsencode, headers)),
                code_object,
            )
            self._cache.store(
                self._make_key(source, arguments), zstd.compress(b"\n".join(entry), 1)
            )
            self._has_new_entries = True

    def evict_entries(self) -> None:
        if self._has_new_entries:
            self._cache.evict()

    def _make_key(self, source: StagedFile, arguments: Sequence[str]) -> str:
        return f"{self._toolchain_key} {source.digest} {arguments!r}"

    def _compute_digest(self, paths: Iterable[str]) -> bytes:
        stat_signatures = [(path, self._get_stat_signature(path)) for path in paths]
        return hashlib.sha256(repr(stat_signatures).encode()).hexdigest().encode()


def parse_prerequisites(rule: str) -> list[str]:
    """List the files in the make rule that clang writes."""
    tokens = _PREREQUISITE.findall(rule.replace("\\\n", " ").partition(": ")[2])
    return [re.sub(r"\\([ #])", r"\1", token).replace("$$", "$") for token in tokens]


def _decode_paths(header_list: bytes) -> Iterator[str]:
    return map(os.fsdecode, filter(None, header_list.split(b"\0")))


def _list_toolchain_paths(toolchain: AnyToolchain) -> Iterator[str]:
    yield str(toolchain.path)
    if isinstance(toolchain, Toolchain):
        if toolchain.linker:
            yield str(toolchain.linker)
        if toolchain.device_libraries:
            yield from sorted(map(str, toolchain.device_libraries.glob("*")))
    # A directory's mtime changes when a file is added, which may shadow another of that name.
    for name in _SEARCH_PATH_VARIABLES:
        yield from filter(os.path.isabs, os.environ.get(name, "").split(os.pathsep))


def _read_stat_signature(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
