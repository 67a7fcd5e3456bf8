"""MIOpen's files, from a directory or from a git revision, behind one interface."""

import hashlib
import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath

from kdbcheck.source.repository.cmake import find_external_headers, find_kernel_path_prefixes
from kdbcheck.source.repository.git import STAGED, Repository
from kdbcheck.source.repository.listing import (
    BROKEN_LINK,
    find_sparse_checkout_root,
    iter_disk_files,
    list_commit_files,
)
from kdbcheck.source.repository.stat_cache import StatCache
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.textfile import decode_text

_PREFIXES = ("", "projects/miopen/")
_TOP_LEVEL_PATHS = ("CMakeLists.txt", "include", "src")
PATHS_READ = tuple(prefix + part for prefix in _PREFIXES for part in _TOP_LEVEL_PATHS)
_MARKER_DIRECTORIES = ("src/kernels/", "src/include/miopen/", "src/solver/")


class SourceTree(ABC):
    """Paths are relative to MIOpen's root. `prefix` is that root's path in the monorepo."""

    reads_ahead = True  # whether a read call is expensive enough to justify prefetching
    lists_ids = True  # whether content ids are available without reading the files

    def __init__(self, prefix: str, paths: Iterable[str]) -> None:
        self.prefix = prefix
        self.paths = tuple(sorted(paths))

    @abstractmethod
    def get_content_id(self, path: str) -> str:
        """Return the git blob id of `path`, which is equal for equal bytes."""

    @abstractmethod
    def read_bytes(self, paths: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
        """Stream the contents of `paths`; None for a blob missing from the repository."""

    def read_texts(self, paths: Collection[str]) -> Iterator[tuple[str, str | None]]:
        for path, data in self.read_bytes(paths):
            yield path, None if data is None else decode_text(data)

    def compute_digest(self, paths: Iterable[str]) -> str:
        """Hash the names and contents of `paths`."""
        listing = "\0".join(f"{path} {self.get_content_id(path)}" for path in paths)
        return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()

    @contextmanager
    def use_stat_cache(self, cache: Cache) -> Iterator[None]:
        """Within the block, persist in `cache` the content ids that require a file read."""
        yield

    @cached_property
    def kernel_folders(self) -> tuple[str, ...]:
        """The path prefixes of kernel files and their headers, from the tree's CMake files."""
        return find_kernel_path_prefixes(self.paths, self._require_text)

    @cached_property
    def external_headers(self) -> frozenset[str]:
        """The base names of the kernel headers that CMake copies from outside the tree."""
        return find_external_headers(self.paths, self._require_text)

    def _require_text(self, path: str) -> str:
        if (text := dict(self.read_texts([path]))[path]) is None:
            raise KdbcheckError(
                f"the repository lacks {self.prefix}{path}, which lists the kernel files",
                "Fetch the commit again, or use a full clone",
            )
        return text


class DirectoryTree(SourceTree):
    """The files of a checkout. Those that a sparse checkout omits are read from git."""

    lists_ids = False

    def __init__(self, directory: Path, prefix: str) -> None:
        self._root = directory / prefix
        self._content_ids: dict[str, str] = {}
        self._stat_cache = StatCache(self._root, Cache())
        on_disk = {path for part in _TOP_LEVEL_PATHS for path in iter_disk_files(self._root, part)}
        self._index: GitTree | None = None
        self._sparse_paths: set[str] = set()
        if checkout_root := find_sparse_checkout_root(directory):
            relative_parts = (directory.resolve() / prefix).relative_to(checkout_root).parts
            self._read_index(
                Repository(checkout_root), "".join(f"{part}/" for part in relative_parts), on_disk
            )
        super().__init__(prefix, on_disk | self._sparse_paths)

    def _read_index(self, repository: Repository, prefix: str, on_disk: set[str]) -> None:
        skipped = repository.list_skipped_files([prefix + part for part in _TOP_LEVEL_PATHS])
        if skipped_paths := {path.removeprefix(prefix) for path in skipped}:
            self._index = GitTree(repository, STAGED, prefix)
            # A missing file that is not skipped was deleted. A skipped link includes the files
            # under it.
            self._sparse_paths = {
                path
                for path in set(self._index.paths) - on_disk
                if not skipped_paths.isdisjoint((path, *map(str, PurePosixPath(path).parents)))
            }

    def get_content_id(self, path: str) -> str:
        if self._index and path in self._sparse_paths:
            return self._index.get_content_id(path)
        if path not in self._content_ids:
            if cached_id := self._stat_cache.get_content_id(path, self._get_file_stat(path)):
                self._content_ids[path] = cached_id
            else:
                self._read_file(path)
        return self._content_ids[path]

    @contextmanager
    def use_stat_cache(self, cache: Cache) -> Iterator[None]:
        # On Windows, no timestamp reveals a change if the modification time was restored.
        self._stat_cache = StatCache(self._root, Cache() if os.name == "nt" else cache)
        yield
        self._stat_cache.save()

    def read_bytes(self, paths: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
        sparse_paths = [path for path in paths if path in self._sparse_paths]
        stored = self._index.read_bytes(sparse_paths) if self._index and sparse_paths else iter(())
        return (
            next(stored) if path in self._sparse_paths else (path, self._read_file(path))
            for path in paths
        )

    def _read_file(self, path: str) -> bytes:
        """Read `path` and cache its content id, so that computing the id needs no second read."""
        full_path, file_stat = os.path.join(self._root, path), self._get_file_stat(path)
        try:
            with open(full_path, "rb", buffering=0) as file:
                data = file.readall()
        except OSError as error:
            raise _make_read_error(full_path, error.strerror) from error
        self._content_ids[path] = compute_blob_id(data)
        self._stat_cache.store_content_id(path, file_stat, self._content_ids[path])
        return data

    def _get_file_stat(self, path: str) -> os.stat_result:
        full_path = os.path.join(self._root, path)
        try:
            file_stat = os.stat(full_path)
        except OSError as error:
            raise _make_read_error(full_path, error.strerror) from error
        if not stat.S_ISREG(
            file_stat.st_mode
        ):  # Opening a pipe would block, and a device has no EOF.
            raise _make_read_error(full_path, "it is not a regular file")
        return file_stat


class GitTree(SourceTree):
    """The files of a commit."""

    def __init__(self, repository: Repository, commit: str, prefix: str) -> None:
        self._repository, self._commit = repository, commit
        blob_ids = list_commit_files(
            repository, commit, [prefix + part for part in _TOP_LEVEL_PATHS]
        )
        self._content_ids = {path.removeprefix(prefix): blob for path, blob in blob_ids.items()}
        super().__init__(prefix, self._content_ids)

    def get_content_id(self, path: str) -> str:
        return self._content_ids[path]

    def read_bytes(self, paths: Collection[str]) -> Iterator[tuple[str, bytes | None]]:
        blob_ids = [self._content_ids[path] for path in paths]
        if BROKEN_LINK in blob_ids:
            path = list(paths)[blob_ids.index(BROKEN_LINK)]
            raise _make_read_error(self.prefix + path, "it is a link to nothing in the commit")
        if self._promisor and (missing_ids := self._missing.intersection(blob_ids)):
            self._repository.fetch_blobs(self._promisor, sorted(missing_ids))
            self._missing.difference_update(missing_ids)
        return zip(paths, self._repository.read_blobs(blob_ids), strict=True)

    @cached_property
    def _promisor(self) -> str | None:
        return self._repository.find_promisor_remote()

    @cached_property
    def _missing(self) -> set[str]:
        return self._repository.list_missing_objects(self._commit)


def _make_read_error(path: str, reason: str | None) -> KdbcheckError:
    return KdbcheckError(
        f"cannot read the source file {path}: {reason}", "Make it readable, or remove it"
    )


def compute_blob_id(data: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(data), usedforsecurity=False)
    digest.update(data)
    return digest.hexdigest()


def open_tree(directory: Path, revision: str | None = None) -> SourceTree:
    if not directory.is_dir():
        raise KdbcheckError(
            f"the source {directory} is not a folder", "Give --source a checkout of MIOpen"
        )
    trees: Iterable[SourceTree]
    if revision is None:
        trees = (DirectoryTree(directory, prefix) for prefix in _PREFIXES)
    else:
        repository = Repository(directory)
        commit = repository.resolve_commit(revision)
        trees = (GitTree(repository, commit, prefix) for prefix in _PREFIXES)
    for tree in trees:
        if (
            sum(
                any(path.startswith(marker) for path in tree.paths)
                for marker in _MARKER_DIRECTORIES
            )
            >= 2
        ):
            return tree
    if revision is None and (directory / "HEAD").is_file() and (directory / "objects").is_dir():
        raise KdbcheckError(
            f"{directory} is a git directory with no work tree", "Add --rev with a commit or tag"
        )
    description = f"{directory} at {revision}" if revision else str(directory)
    raise KdbcheckError(
        f"{description} is not a MIOpen source tree: it has no src/kernels beside src/solver",
        "Give --source the top of a MIOpen checkout, or of a monorepo with projects/miopen",
    )


def is_miopen_checkout(directory: Path) -> bool:
    """Check `directory` for MIOpen's marker directories; cheap enough to search near a KDB."""
    return any(
        sum((directory / prefix / marker).is_dir() for marker in _MARKER_DIRECTORIES) >= 2
        for prefix in _PREFIXES
    )
