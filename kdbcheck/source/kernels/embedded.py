"""Kernel files that a library embeds, each read on first access."""

import pickle
from collections.abc import Callable, Collection, Iterator

from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.model.contract.model import SOURCE_SUFFIXES, ListedKernelFiles
from kdbcheck.source.kernels import KernelReader
from kdbcheck.source.kernels.collector import map_paths
from kdbcheck.source.kernels.files import KernelSources, get_base_name
from kdbcheck.source.repository.tree import SourceTree, compute_blob_id
from kdbcheck.support.cache import Cache

_KERNEL_DIRECTORY = "src/kernels/"
# The defines that MIOpen's compile step has added to those of a key, in any release or build. A
# library does not record which of them it adds, so a kernel that depends on one is undecidable.
_UNKEYED_DEFINES = frozenset(
    {
        "CK_AMD_BUFFER_ATOMIC_FADD_RETURNS_FLOAT",
        "HIP_PACKAGE_VERSION_FLAT",
        "MIOPEN_DONT_USE_HIP_RUNTIME_HEADERS",
        "MIOPEN_HIP_RUNTIME_COMPILE",
        "WORKAROUND_DONT_USE_CUSTOM_LIMITS",
        "WORKAROUND_ISSUE_1431",
        "WORKAROUND_ISSUE_HIPRTC_TRUE_TYPE",
    }
)


class EmbeddedTree(SourceTree):
    """Files that have only a base name, presented as a tree with one directory."""

    reads_ahead = False

    def __init__(self, names: Collection[str], read: Callable[[str], bytes | None]) -> None:
        super().__init__("", (_KERNEL_DIRECTORY + name for name in names))
        self._read = read

    def get_content_id(self, path: str) -> str:
        return compute_blob_id(self._read(get_base_name(path)) or b"")

    def read_bytes(self, paths: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
        return ((path, self._read(get_base_name(path))) for path in paths)


class EmbeddedKernelFiles(ListedKernelFiles):
    """A library's kernel files by base name, which is also their path in findings."""

    def __init__(self, tree: EmbeddedTree, cache: Cache) -> None:
        self._sources, self._cache = KernelSources(tree), cache
        self._reader = KernelReader(self._sources, _UNKEYED_DEFINES)
        names = map(get_base_name, tree.paths)
        self._files: dict[str, KernelFile | None] = {
            name: None for name in names if name.endswith(SOURCE_SUFFIXES)
        }
        super().__init__(self._files)

    def __getitem__(self, name: str) -> KernelFile:
        file = self._files[name] = self._files[name] or self._read_file(name)
        return file

    def _read_file(self, name: str) -> KernelFile:
        ((path, text),) = self._sources.stream_texts([_KERNEL_DIRECTORY + name])
        closure, _ = self._sources.compute_include_closure(path)
        key = f"embedded {closure} {self._sources.compute_digests(closure, text)}"
        # There are thousands of assembly files, and parsing one is as fast as a cache lookup.
        cache = Cache() if name.endswith(".s") else self._cache
        if stored := cache.load(key):
            cached_file: KernelFile = pickle.loads(stored)
            return cached_file
        file = map_paths(self._reader.read(path, text, closure), get_base_name)
        cache.save(key, pickle.dumps(file))
        return file
