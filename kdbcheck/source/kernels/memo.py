"""A cache of the kernel files of earlier runs, so that only changed files are read again."""

import functools
from collections.abc import Collection, Iterable

from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.source.kernels.files import KernelSources, get_base_name
from kdbcheck.source.memo import Memo

_Inputs = tuple[str, dict[str, list[str]]]  # a file's content id; the content ids of each include


class KernelFileMemo:
    """Kernel files by path, stored as one memo item so that they keep sharing term tables."""

    def __init__(self, sources: KernelSources, memo: Memo) -> None:
        self._sources, self._memo = sources, memo
        self._files: dict[str, tuple[KernelFile, _Inputs]] = memo.load("files") or {}
        self._list_content_ids = functools.cache(sources.list_content_ids)
        self._changed = False

    def load_file(self, path: str) -> KernelFile | None:
        """Return the cached file for `path`, unless it or one of its includes has changed."""
        entry = self._files.get(self._sources.tree.prefix + path)
        return entry[0] if entry and entry[1] == self._compute_inputs(path, entry[1][1]) else None

    def get_included_names(self, path: str) -> Collection[str] | None:
        """Return the base names that `path` includes, if its cache entry is valid."""
        file = self.load_file(path)
        return None if file is None else self._files[file.path][1][1]

    def store_file(self, path: str, file: KernelFile, included_names: Iterable[str]) -> None:
        if file.digest:  # An unreadable file may be readable in the next run.
            self._files[file.path] = file, self._compute_inputs(path, included_names)
            self._changed = True

    def save(self) -> None:
        if self._changed:
            self._changed = False
            find_paths = self._sources.find_paths
            self._memo.store(
                "files",
                {
                    path: entry
                    for path, entry in self._files.items()
                    if find_paths(get_base_name(path))
                },
            )
            self._memo.save()

    def _compute_inputs(self, path: str, included_names: Iterable[str]) -> _Inputs:
        include_ids = {name: self._list_content_ids(name) for name in included_names}
        return self._sources.tree.get_content_id(path), include_ids
