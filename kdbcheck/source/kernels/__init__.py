"""The kernels that each kernel file defines, read from its own source."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from kdbcheck.model.contract.kernel_source.causes import UnknownCause
from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.model.contract.model import LazyKernelFiles
from kdbcheck.model.location import Location
from kdbcheck.source.kernels.assembly import AssemblyReader
from kdbcheck.source.kernels.c import CReader
from kdbcheck.source.kernels.collector import build_unknown_file, map_paths
from kdbcheck.source.kernels.files import MISSING_CONTENT, KernelSources, get_base_name
from kdbcheck.source.kernels.memo import KernelFileMemo
from kdbcheck.source.kernels.term_builder import UnsupportedSyntaxError
from kdbcheck.source.memo import Memo
from kdbcheck.source.repository.tree import SourceTree
from kdbcheck.support.cache import Cache

# The files that invoke the compilers. The defines that they add are in no row's key.
_COMPILE_STEP_FILES = tuple(
    f"/{stem}.cpp"
    for stem in ("comgr", "hip_build_utils", "hipoc_program", "clhelper", "gcn_asm_utils")
)
_DEFINE = re.compile(r'[" ](?:-D|-Wa,-defsym,)(\w+)')


class KernelReader:
    """Reads kernel files in any of MIOpen's languages."""

    def __init__(self, sources: KernelSources, unkeyed_defines: frozenset[str]) -> None:
        self._sources = sources
        self._assembly, self._c = (
            AssemblyReader(sources, unkeyed_defines),
            CReader(sources, unkeyed_defines),
        )

    def read(self, path: str, text: str | None, closure: list[str]) -> KernelFile:
        """Read a streamed file. `closure` lists it and every file that it may include."""
        digest, code_digest = self._sources.compute_digests(closure, text)
        blob_digest = "" if digest else self._sources.compute_blob_digest(closure)
        file = self._read_kernels(path, text, digest, closure[1:])
        return replace(file, code_digest=code_digest, blob_digest=blob_digest)

    def _read_kernels(
        self, path: str, text: str | None, digest: str, included: list[str]
    ) -> KernelFile:
        try:
            if text is None:
                raise UnsupportedSyntaxError(MISSING_CONTENT, Location(path, 1))
            reader = self._assembly if path.endswith(".s") else self._c
            return reader.read(path, text, digest, included)
        except UnsupportedSyntaxError as error:
            cause = error.cause
        except RecursionError:
            cause = UnknownCause("the code is nested too deeply", Location(path, 1))
        file = build_unknown_file(path, digest, cause)
        return map_paths(file, lambda relative_path: self._sources.tree.prefix + relative_path)


class KernelFiles(LazyKernelFiles):
    """The kernel files of a tree by base name, each read on first access."""

    def __init__(self, tree: SourceTree, cache: Cache) -> None:
        self._tree, self._cache, self._sources = tree, cache, KernelSources(tree)
        self._paths = dict(sorted(self._sources.group_kernel_paths().items()))
        super().__init__(self._paths)
        self._files: dict[str, KernelFile] = {}
        self._baseline: KernelFiles | None = None
        self._changed: frozenset[str] = frozenset()  # since `_format_history`

    def __getitem__(self, name: str) -> KernelFile:
        if name not in self._files:
            self.load([name])
        return self._files[name]

    def load(self, names: Iterable[str]) -> None:
        requested = sorted({name for name in names if name in self._paths} - self._files.keys())
        if self._baseline is not None:
            shared = [name for name in requested if name not in self._changed]
            self._baseline.load(shared)
            self._files.update((name, self._baseline[name]) for name in shared)
        unread = []
        for path, *duplicates in (
            self._paths[name] for name in requested if name not in self._files
        ):
            if duplicates:
                reason = f"{duplicates[0]} has the same file name, and a build may embed either"
                cause = UnknownCause(reason, Location(self._tree.prefix + path, 1))
                self._files[get_base_name(path)] = replace(
                    build_unknown_file(cause.source.path, "", cause),
                    blob_digest=self._sources.compute_blob_digest([path, *duplicates]),
                )
            elif file := self._memo.load_file(path):
                self._files[get_base_name(path)] = file
            else:
                unread.append(path)
        if unread:
            # In path order, in which adjacent files share most of their lines.
            for path, text in self._sources.stream_texts(sorted(unread)):
                closure, included_names = self._sources.compute_include_closure(path)
                self._files[get_base_name(path)] = file = self._reader.read(path, text, closure)
                self._memo.store_file(path, file, included_names)
            self._memo.save()

    def list_changed_since(self, earlier: Mapping[str, KernelFile]) -> frozenset[str]:
        """Return the names of the files that may differ in `earlier`.

        The other files are then read once for both trees.
        """
        if earlier is self._baseline:
            return self._changed
        if not isinstance(earlier, KernelFiles) or self._setting != earlier._setting:
            return frozenset({*self, *earlier})
        edited = self._sources.find_changed_names(earlier._sources)
        changed = {name for name in edited if name in self or name in earlier}
        changed |= self._paths.keys() ^ earlier._paths.keys()
        if edited:
            # A file that includes no edited name in one tree includes the same files in both.
            changed.update(
                name
                for name, included_names in earlier._iter_included_names()
                if not edited.isdisjoint(included_names)
            )
        self._baseline, self._changed = earlier, frozenset(changed)
        return self._changed

    @property
    def _setting(self) -> object:
        """The inputs that affect every file."""
        return self._tree.prefix, self._unkeyed, self._tree.external_headers

    def _iter_included_names(self) -> Iterator[tuple[str, Collection[str]]]:
        """Yield each file with the base names that it includes, directly or transitively."""
        unread = []
        for name, (path, *_) in self._paths.items():
            if (included_names := self._memo.get_included_names(path)) is None:
                unread.append(path)
            else:
                yield name, included_names
        for path, _ in self._sources.stream_texts(sorted(unread)):
            yield get_base_name(path), self._sources.compute_include_closure(path)[1]

    @cached_property
    def _unkeyed(self) -> frozenset[str]:
        """The defines that MIOpen's compile step adds, which appear in no row's key."""
        texts = self._tree.read_texts(
            [path for path in self._tree.paths if path.endswith(_COMPILE_STEP_FILES)]
        )
        return frozenset(name for _, text in texts for name in _DEFINE.findall(text or ""))

    @cached_property
    def _reader(self) -> KernelReader:
        return KernelReader(self._sources, self._unkeyed)

    @cached_property
    def _memo(self) -> KernelFileMemo:
        name = f"kernel files {sorted(self._unkeyed)} {sorted(self._tree.external_headers)}"
        return KernelFileMemo(self._sources, Memo(self._cache, name))


def read_kernel_files(tree: SourceTree, cache: Cache) -> Mapping[str, KernelFile]:
    """Read every kernel file of `tree`, keyed by its base name."""
    files = KernelFiles(tree, cache)
    files.load(files)
    return dict(files)
