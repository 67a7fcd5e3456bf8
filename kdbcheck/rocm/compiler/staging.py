"""Copy kernel files and their includes to the directory in which the compiler runs."""

import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from kdbcheck.rocm.compiler.headers import FALLBACK_HEADERS
from kdbcheck.rocm.compiler.model import BuildFailure

_INCLUDE = re.compile(rb'include[ \t]*["<]([^">\n]{1,255})[">]')
_VENDORED = "vendored"
_FALLBACK = "fallback"
_SOURCES = "source"


@dataclass(frozen=True)
class BuildSources:
    """The kernel files of a host, and how it builds them."""

    # Resolves a name to a path: as an include of the second argument, or as a kernel file if that
    # is "".
    locate: Callable[[str, str], str | None]
    read: Callable[[Collection[str]], Iterable[tuple[str, bytes | None]]]
    rocm: Path | None = None  # the prefix of the host's ROCm
    library: Path | None = None  # the library that embeds the files, if any
    uses_comgr: bool = True  # False for a build of MIOpen that starts clang itself
    hip_headers: Mapping[str, bytes] = field(default_factory=dict)  # vendored; they replace ROCm's


@dataclass(frozen=True)
class StagedFile:
    """A staged kernel file.

    Paths are relative to its directory, so that no build depends on the staging location.
    """

    folder: Path
    name: str
    include_folders: tuple[str, ...]
    hip_headers: str | None  # the directory of the host's vendored HIP headers
    fallback_directory: str  # contains FALLBACK_HEADERS
    files: frozenset[str]  # this file, its possible includes, and the vendored headers
    digest: str  # of `files`

    def covers_path(self, path: str) -> bool:
        """Return whether `digest` covers `path`, a file name as clang reports it."""
        is_fallback = path.startswith(self.fallback_directory)  # These change only with kdbcheck.
        return is_fallback or os.path.normpath(self.folder / path) in self.files


class SourceStage:
    """A directory into which the files that builds need are copied."""

    def __init__(self, sources: BuildSources, directory: Path) -> None:
        self._sources = sources
        self._directory = directory
        # Each copied path, with its digest and the paths that it includes.
        self._copied: dict[str, tuple[str, list[str]] | None] = {}
        self._vendored_headers = {
            path: self._write_file(_VENDORED, path, text)
            for path, text in sorted(sources.hip_headers.items())
            if _is_safe_relative_path(path)
        }
        for path, text in FALLBACK_HEADERS.items():
            self._write_file(_FALLBACK, path, text)

    def stage_files(self, kernel_files: Iterable[str]) -> dict[str, StagedFile | BuildFailure]:
        """Copy `kernel_files` and their includes. Raise OSError if the disk is full."""
        paths = {name: self._sources.locate(name, "") for name in kernel_files}
        pending = set(filter(None, paths.values()))
        while pending := pending - self._copied.keys():
            for path, text in self._sources.read(sorted(pending)):
                self._copied[path] = self._copy_file(path, text)
            pending = {path for includer in pending for path in self._get_includes(includer)}
        return {name: self._make_staged_file(path) for name, path in paths.items()}

    def _copy_file(self, path: str, text: bytes | None) -> tuple[str, list[str]] | None:
        if text is None or not _is_safe_relative_path(path):
            return None
        names = dict.fromkeys(name.decode(errors="replace") for name in _INCLUDE.findall(text))
        included = filter(None, (self._sources.locate(name, path) for name in names))
        return self._write_file(_SOURCES, path, text), list(included)

    def _write_file(self, subdirectory: str, path: str, text: bytes) -> str:
        file = self._directory / subdirectory / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text)
        return hashlib.sha1(text, usedforsecurity=False).hexdigest()

    def _get_includes(self, path: str) -> list[str]:
        copied = self._copied[path]
        return copied[1] if copied else []

    def _make_staged_file(self, path: str | None) -> StagedFile | BuildFailure:
        if path is None:
            return BuildFailure(
                "the host has no source of its kernel file", "Check that this is the KDB's host"
            )
        closure, digests = [path], [repr(self._vendored_headers)]
        for source_path in closure:
            if (copied := self._copied[source_path]) is None:
                return BuildFailure(
                    f"its source {source_path} cannot be read",
                    "Check the file's permissions, or fetch the missing git objects",
                )
            digests.append(f"{source_path} {copied[0]}")
            closure += [
                included for included in dict.fromkeys(copied[1]) if included not in closure
            ]
        directory, name = posixpath.split(f"/{_SOURCES}/{path}")
        parents = dict.fromkeys(
            posixpath.dirname(f"/{_SOURCES}/{source_path}") for source_path in closure
        )
        files = [self._directory / _SOURCES / source_path for source_path in closure]
        files += [self._directory / _VENDORED / header for header in self._vendored_headers]
        return StagedFile(
            self._directory / directory[1:],
            name if name[0].isalnum() else f"./{name}",
            tuple(posixpath.relpath(parent, directory) for parent in parents),
            posixpath.relpath(f"/{_VENDORED}", directory) if self._vendored_headers else None,
            posixpath.relpath(f"/{_FALLBACK}", directory),
            frozenset(map(os.path.normpath, files)),
            hashlib.sha256(repr(digests).encode()).hexdigest(),
        )


def _is_safe_relative_path(path: str) -> bool:
    """Return whether `path`, from a repository or library, stays inside the stage on any OS."""
    parsed = PureWindowsPath(path)
    return bool(parsed.parts) and not parsed.anchor and ".." not in parsed.parts
