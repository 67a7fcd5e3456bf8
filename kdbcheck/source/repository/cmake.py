"""The file lists in MIOpen's CMake files, and the kernel directories that they reference."""

import fnmatch
import posixpath
import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from kdbcheck.support.grouping import group_by

LISTS_FILE = "src/CMakeLists.txt"
_COMMAND = re.compile(r'(\w+)\s*\(((?:"(?:[^"\\]|\\.)*"|[^()"])*)\)')
_ARGUMENT = re.compile(r'"((?:[^"\\]|\\.)*)"|([^\s"]+)')
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_WILDCARD = re.compile(r"[*?[]")
_KERNEL_LIST = re.compile(r"MIOPEN_(DEVELOPMENT_)?KERNEL(S|_INCLUDES)")
_KERNEL_DIRECTORY = re.compile(r"src/\w*kernels?/")
_HOST_HEADERS = "src/include/"
# CMake files are evaluated in src, whose parent is the project root.
_DIRECTORY_VARIABLES = {
    **dict.fromkeys(("CMAKE_CURRENT_SOURCE_DIR", "CMAKE_CURRENT_LIST_DIR"), "."),
    **dict.fromkeys(("PROJECT_SOURCE_DIR", "CMAKE_SOURCE_DIR", "MIOpen_SOURCE_DIR"), ".."),
}
_MAX_ARGUMENTS = 50_000
_EXTERNAL = "<external>"  # represents a path that `find_path` or `find_file` finds outside the tree


def strip_cmake_comments(text: str) -> str:
    return re.sub(r'("(?:[^"\\]|\\.)*")|#.*', lambda match: match[1] or "", text)


def find_kernel_path_prefixes(
    paths: Sequence[str], read_text: Callable[[str], str]
) -> tuple[str, ...]:
    """Return the path prefixes of the kernel files and their headers.

    Each is the outermost directory that contains a listed kernel and no host source, or else the
    file's own path. A directory whose name refers to kernels is included too, in case its CMake
    list uses unsupported syntax.
    """
    paths, cmake = sorted(paths), _CMakeEvaluator(frozenset(paths), read_text)
    kernels = set(_match_paths(paths, cmake.kernel_words))
    host_paths = {_HOST_HEADERS, *(set(_match_paths(paths, cmake.compiled)) - kernels)}
    host_directories = {
        ancestor
        for directory in set(map(_get_directory, host_paths))
        for ancestor in _iter_ancestor_directories(directory)
    }
    host_directories.discard("src/kernels/")
    prefixes = {
        match[0]
        for directory in set(map(_get_directory, paths))
        if (match := _KERNEL_DIRECTORY.match(directory))
    }
    prefixes -= host_directories
    for directory, files in group_by(kernels, _get_directory).items():
        if not directory.startswith(_HOST_HEADERS):
            outermost = next(
                (
                    ancestor
                    for ancestor in _iter_ancestor_directories(directory)
                    if ancestor not in host_directories
                ),
                None,
            )
            prefixes.update([outermost] if outermost else files)
    return tuple(sorted(prefixes))


def find_external_headers(paths: Sequence[str], read_text: Callable[[str], str]) -> frozenset[str]:
    """Return the base names of the kernel headers that the build derives from another project."""
    cmake = _CMakeEvaluator(frozenset(paths), read_text)
    derived = set(cmake.kernel_words).intersection(cmake.used_with_external)
    return frozenset(map(posixpath.basename, derived))


class _CMakeEvaluator:
    """All possible values of each variable: every branch is taken, and no value is removed."""

    def __init__(self, paths: frozenset[str], read_text: Callable[[str], str]) -> None:
        self.variables = defaultdict(
            list, {name: [directory] for name, directory in _DIRECTORY_VARIABLES.items()}
        )
        self.embedded: list[str] = []
        self.compiled: list[str] = []
        self.used_with_external: list[str] = []  # arguments of commands with an external path
        self._unvisited, self._read_text = set(paths), read_text
        self._evaluate_file(LISTS_FILE)

    @property
    def kernel_words(self) -> list[str]:
        """The paths and patterns of the kernel files and headers that the library embeds."""
        kernel_lists = (
            values for name, values in self.variables.items() if _KERNEL_LIST.fullmatch(name)
        )
        return [*self.embedded, *(value for values in kernel_lists for value in values)]

    def _evaluate_file(self, path: str) -> None:
        if path not in self._unvisited:
            return
        self._unvisited.remove(path)
        for name, arguments in _COMMAND.findall(strip_cmake_comments(self._read_text(path))):
            raw_tokens = (quoted or bare for quoted, bare in _ARGUMENT.findall(arguments))
            tokens = [
                token for raw_token in raw_tokens for token in self._expand_variables(raw_token)
            ][:_MAX_ARGUMENTS]
            match name.lower(), tokens:
                case ("set", [variable, *values]) | (
                    "list" | "file",
                    ["APPEND" | "PREPEND" | "INSERT" | "GLOB" | "GLOB_RECURSE", variable, *values],
                ):
                    self.variables[variable] = [*dict.fromkeys(self.variables[variable] + values)]
                case "add_kernels", _:
                    self.embedded += tokens[3:]
                case "add_library" | "target_sources", _:
                    self.compiled += tokens
                case "include", [file, *_]:
                    self._evaluate_file(_make_root_relative(file))
                case "find_path" | "find_file", [variable, *_]:
                    self.variables[variable] = [_EXTERNAL]
                case _ if any(token.startswith(_EXTERNAL) for token in tokens):
                    self.used_with_external += tokens

    def _expand_variables(self, argument: str) -> list[str]:
        if reference := _VARIABLE.fullmatch(argument):
            return self.variables.get(reference[1], [])
        return _VARIABLE.sub(lambda m: (self.variables.get(m[1]) or ["-"])[-1], argument).split(";")


def _match_paths(paths: Sequence[str], patterns: Sequence[str]) -> Iterator[str]:
    """Yield the `paths` that match one of the `patterns`. `paths` must be sorted."""
    normalized = {_make_root_relative(pattern) for pattern in patterns}
    yield from normalized.intersection(paths)
    for pattern in (entry for entry in normalized if "*" in entry or "?" in entry):
        prefix = _WILDCARD.split(pattern)[0]
        candidates = paths[
            bisect_left(paths, prefix) : bisect_left(paths, prefix + chr(sys.maxunicode))
        ]
        yield from fnmatch.filter(candidates, pattern)


def _make_root_relative(path: str) -> str:
    return posixpath.normpath(posixpath.join("src", path))


def _get_directory(path: str) -> str:
    return path[: path.rfind("/") + 1]


def _iter_ancestor_directories(path: str) -> Iterator[str]:
    """Yield each directory that contains `path`, outermost first."""
    return (path[: slash.end()] for slash in re.finditer("/", path))
