"""The files that kernels are compiled from: their text, includes and digests."""

import hashlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from kdbcheck.model.contract.model import SOURCE_SUFFIXES
from kdbcheck.source.kernels.digests.assembly import compute_assembly_digest
from kdbcheck.source.kernels.digests.c import compute_c_digest
from kdbcheck.source.repository.tree import SourceTree, compute_blob_id
from kdbcheck.support.textfile import decode_text

MISSING_CONTENT = "the repository lists this file but lacks its content"
_HOST_HEADERS = "src/include/miopen/"
_HEADER_SUFFIXES = (".h", ".hpp", ".inc")
_C_INCLUDE = re.compile(r'#[ \t]*include[ \t]*["<]([^">\n]+)')
_ASSEMBLY_INCLUDE = re.compile(r'\.include[ \t]*"([^"\n]+)')


class KernelSources:
    """The kernel files and headers of a source tree."""

    def __init__(self, tree: SourceTree) -> None:
        self.tree = tree
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in tree.paths:
            if path.startswith(tree.kernel_folders):
                self._by_name[get_base_name(path)].append(path)
        # Until 2021, kernels included one of the host's headers by its base name.
        self._host_headers = {
            get_base_name(path): path for path in tree.paths if path.startswith(_HOST_HEADERS)
        }
        self._texts: dict[str, str | None] = {}
        self._digests: dict[str, str] = {}
        # These two are keyed by path and by whether the includer is assembly, since either language
        # may include an `.inc` file.
        self._includes: dict[tuple[str, bool], list[str]] = {}
        self._code_digests: dict[tuple[str, bool], str] = {}
        self._resolved: dict[tuple[str, str], str | None] = {}
        self._headers_read: set[bool] = set()

    def group_kernel_paths(self) -> dict[str, list[str]]:
        """Group the kernel files by base name, under which MIOpen embeds them."""
        return {
            name: paths for name, paths in self._by_name.items() if name.endswith(SOURCE_SUFFIXES)
        }

    def find_paths(self, name: str) -> list[str]:
        """Return the paths whose base name is `name`."""
        host_header = self._host_headers.get(name)
        return self._by_name.get(name, [host_header] if host_header else [])

    def resolve_include(self, name: str, includer: str) -> str | None:
        """Return the file nearest to `includer` whose path ends with the include name `name`."""
        key = (name, includer.rpartition("/")[0] + "/")
        if key not in self._resolved:
            suffix = "/" + posixpath.normpath(name).replace("../", "")
            self._resolved[key] = max(
                (
                    path
                    for path in self.find_paths(get_base_name(name))
                    if _has_path_suffix(path, suffix)
                ),
                key=lambda path: (posixpath.commonprefix([path, key[1]]).count("/"), -len(path)),
                default=None,
            )
        return self._resolved[key]

    def list_content_ids(self, name: str) -> list[str]:
        """List the path and content id of every file with the base name `name`.

        A new file with that name can change how an include resolves.
        """
        return [f"{path} {self.tree.get_content_id(path)}" for path in self.find_paths(name)]

    def find_changed_names(self, other: KernelSources) -> set[str]:
        """Return the base names that may refer to different files or contents in `other`."""
        names = {
            name
            for sources in (self, other)
            for name in (*sources._by_name, *sources._host_headers)
        }
        # The kernel directories contain gigabytes of databases, which are not read just for their
        # ids.
        lists_ids = self.tree.lists_ids and other.tree.lists_ids
        return {
            name
            for name in names
            if not (lists_ids or name.endswith(SOURCE_SUFFIXES + _HEADER_SUFFIXES))
            or self.list_content_ids(name) != other.list_content_ids(name)
        }

    def stream_texts(self, paths: Collection[str]) -> Iterator[tuple[str, str | None]]:
        """Yield the texts of `paths` uncached: the assembly alone is hundreds of megabytes."""
        for path, text in self._read_texts(paths):
            self._includes[path, _is_assembly(path)] = _find_includes(text, _is_assembly(path))
            yield path, text

    def read_include(self, path: str) -> str | None:
        """Return the text of the included file `path`. Headers are prefetched in one git call."""
        if path not in self._texts:
            requested, is_assembly = {path}, _is_assembly(path)
            if self.tree.reads_ahead and is_assembly not in self._headers_read:
                self._headers_read.add(is_assembly)
                requested.update(
                    other
                    for name, paths in self._by_name.items()
                    if name.endswith(_HEADER_SUFFIXES) and _is_assembly(name) == is_assembly
                    for other in paths
                )
            self._texts.update(self._read_texts(sorted(requested)))
        return self._texts[path]

    def compute_include_closure(self, path: str) -> tuple[list[str], set[str]]:
        """Return the streamed file `path` with all files that it may include.

        The second result is the set of base names in their include directives.
        """
        paths, names, is_assembly = [path], set(), _is_assembly(path)
        for includer in paths:
            if (includer, is_assembly) not in self._includes:
                self._includes[includer, is_assembly] = _find_includes(
                    self.read_include(includer), is_assembly
                )
            for name in self._includes[includer, is_assembly]:
                names.add(get_base_name(name))
                resolved = self.resolve_include(name, includer)
                if resolved and resolved not in paths:
                    paths.append(resolved)
        return paths, names

    def compute_digests(self, closure: list[str], text: str | None) -> tuple[str, str]:
        """Return the text digest and the code digest of `closure`; empty if a file is unreadable.

        `text` is the text of the first file, whose language applies to the other files too.
        """
        if not all(path in self._digests for path in closure):
            return "", ""
        is_assembly, code_digests = _is_assembly(closure[0]), []
        for path in closure:
            if (path, is_assembly) not in self._code_digests:
                file_text = text if path == closure[0] else self.read_include(path)
                compute_digest = compute_assembly_digest if is_assembly else compute_c_digest
                self._code_digests[path, is_assembly] = compute_digest(file_text or "")
            code_digests.append(self._code_digests[path, is_assembly])
        return _combine_digests(self._digests[path] for path in closure), _combine_digests(
            code_digests
        )

    def compute_blob_digest(self, paths: Iterable[str]) -> str:
        """Digest the content ids of `paths`, which a repository has even without the content."""
        return _combine_digests(map(self.tree.get_content_id, paths))

    def _read_texts(self, paths: Collection[str]) -> Iterator[tuple[str, str | None]]:
        for path, data in self.tree.read_bytes(paths):
            if data is None:
                yield path, None
                continue
            text = decode_text(data)
            is_verbatim = len(text) == len(data) and text.isascii() and b"\r" not in data
            self._digests[path] = (
                self.tree.get_content_id(path) if is_verbatim else compute_blob_id(text.encode())
            )
            yield path, text


def _combine_digests(digests: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(digests).encode()).hexdigest()[:16]


def get_base_name(path: str) -> str:
    return path.rpartition("/")[2]


def _has_path_suffix(path: str, suffix: str) -> bool:
    """Return whether `path` ends with `suffix`.

    `<miopen/x.hpp>` is a host include, and is not followed.
    """
    return ("/" + path.removeprefix(_HOST_HEADERS)).endswith(suffix)


def _find_includes(text: str | None, is_assembly: bool) -> list[str]:
    if text is None or not is_assembly:
        return _C_INCLUDE.findall(text or "")
    # Quotes are rare, and much faster to search for than a keyword.
    first, last = text.find('"'), text.rfind('"')
    start, end = text.rfind("\n", 0, max(first, 0)) + 1, text.find("\n", last + 1) + 1
    return _ASSEMBLY_INCLUDE.findall(text, start, end or len(text))


def _is_assembly(path: str) -> bool:
    return path.endswith((".s", ".inc"))
