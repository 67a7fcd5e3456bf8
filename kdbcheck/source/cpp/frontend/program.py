"""All host files of a tree, with their declarations by qualified name."""

import functools
import posixpath
from collections.abc import Iterable, Iterator

from kdbcheck.source.cpp.frontend.declaration_index import DeclarationIndex, IndexEntry, build_index
from kdbcheck.source.cpp.frontend.declarations import (
    DeclKind,
    QualifiedName,
    make_subclass_key,
    make_use_key,
)
from kdbcheck.source.cpp.frontend.directives import Directive, Pieces, split_directives
from kdbcheck.source.cpp.frontend.external_macros import record_external_macros
from kdbcheck.source.cpp.frontend.name_uses import NameUse, find_uses_in_unit
from kdbcheck.source.cpp.frontend.syntax import UnsupportedError, extract_identifiers, get_node_text
from kdbcheck.source.cpp.frontend.unit import Declaration, Unit
from kdbcheck.source.cpp.graphs import find_reachable
from kdbcheck.source.cpp.limits import LimitError
from kdbcheck.source.cpp.profile import Profile
from kdbcheck.source.memo import Memo
from kdbcheck.source.repository.tree import SourceTree
from kdbcheck.support.forking import map_in_parallel

PRELUDE = "prelude.hpp"
_FILES_PER_PROCESS = 40  # Fewer files do not offset the cost of a process.
_SUFFIXES = (".cpp", ".hpp", ".h")
_NEVER_LINKED = frozenset(DeclKind) - {DeclKind.FUNCTION, DeclKind.VARIABLE, DeclKind.CLASS}


def list_host_paths(tree: SourceTree, profile: Profile) -> list[str]:
    excluded = _get_include_only_prefixes(tree, profile)
    return [
        path for path in tree.paths if path.endswith(_SUFFIXES) and not path.startswith(excluded)
    ]


def _get_include_only_prefixes(tree: SourceTree, profile: Profile) -> tuple[str, ...]:
    return (*tree.kernel_folders, *profile.included_only)


class SymbolTable:
    """Declarations by qualified name."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._entries: dict[QualifiedName, list[tuple[Unit, IndexEntry]]] = {}
        self.stand_ins: set[QualifiedName] = set()  # the names that the prelude declares
        self._declarations: dict[QualifiedName, list[Declaration]] = {}

    def get_declarations(self, path: QualifiedName) -> list[Declaration]:
        if path not in self._declarations:
            entries = self._entries.get(path, ())
            self._declarations[path] = [Declaration.from_index_entry(*entry) for entry in entries]
        return self._declarations[path]

    def find_uses(self, name: str) -> list[NameUse]:
        """Return every use of `name`. Only a table of a whole tree can list them."""
        raise UnsupportedError(f"the uses of `{name}`")

    def add_prelude(self, text: str) -> Unit:
        """Declare the names in the C++ `text` that nothing else declares."""
        unit = Unit(self.profile, PRELUDE, "prelude", (), lambda: list(split_directives(text)))
        declared = {path[-1] for path in self._entries if path != make_subclass_key(path[-1])}
        for entry in build_index(unit.root, self.profile).entries:
            if entry.path[-1] not in declared:
                self._entries.setdefault(entry.path, []).append((unit, entry))
                self.stand_ins.add(entry.path)
        return unit


class Program(SymbolTable):
    """The symbol table of a tree. A file that the memo has indexed is parsed only when used."""

    def __init__(self, tree: SourceTree, memo: Memo, profile: Profile) -> None:
        super().__init__(profile)
        self.units: dict[str, Unit] = {}
        self.indexes: dict[Unit, DeclarationIndex] = {}
        self.unreadable: dict[str, str] = {}  # the reason, by path
        self._tree, self._memo = tree, memo
        self._pieces: dict[str, Pieces | None] = {}
        self._paths = frozenset(tree.paths)
        prefixes = _get_include_only_prefixes(tree, profile)
        included_only = (path for path in tree.paths if path.startswith(prefixes))
        self._by_name = {posixpath.basename(path): path for path in included_only}
        self._classes: dict[QualifiedName, bool] = {}
        self._fingerprints: dict[QualifiedName, str] = {}
        self._load_units(list_host_paths(tree, profile))
        record_external_macros(self.units.values(), profile.build_macros(tree), profile)
        self._index_units(sorted(self.units.values(), key=lambda unit: unit.path))
        self.add_prelude(profile.prelude)

    def share_headers_with(self, other: Program) -> None:
        """Reuse the syntax tree of each header that is identical in `other`, another version."""
        for path, unit in self.units.items():
            if unit.is_header and (twin := other.units.get(path)) and twin.code == unit.code:
                unit.twin = twin

    def free_syntax_trees(self) -> None:
        """Free the syntax trees of all but the headers."""
        for unit in self.units.values():
            if not unit.is_header:
                unit.free_syntax_tree()
        self._declarations = {
            path: declared
            for path, declared in self._declarations.items()
            if all(declaration.unit.is_header for declaration in declared)
        }

    def compute_fingerprint(self, path: QualifiedName) -> str:
        """Return a string that changes whenever the declarations of `path` may have changed."""
        if path not in self._fingerprints and path and path == make_use_key(path[-1]):
            self._fingerprints[path] = "".join(unit.key for unit in self._find_users(path[-1]))
        if path not in self._fingerprints:
            # Every header reopens a namespace, so only the set of those headers is significant.
            self._fingerprints[path] = "".join(
                unit.path + ("" if entry.kind is DeclKind.NAMESPACE else unit.key)
                for unit, entry in self._entries.get(path, ())
                if not self._is_file_local(unit, entry)
            )
        return self._fingerprints[path]

    def find_uses(self, name: str) -> list[NameUse]:
        users = self._find_users(name)
        return [use for x in users for use in find_uses_in_unit(name, x, self.indexes[x].entries)]

    def _find_users(self, name: str) -> list[Unit]:
        return [unit for unit in self.indexes if name.encode() in unit.code or unit.has_unread_code]

    def is_class(self, path: QualifiedName) -> bool:
        if path not in self._classes:
            self._classes[path] = any(x.kind is DeclKind.CLASS for x in self.get_declarations(path))
        return self._classes[path]

    def find_qualified_names(self, name: str) -> list[QualifiedName]:
        """Return the qualified names whose last component is `name`."""
        return self._paths_by_name.get(name, [])

    @functools.cached_property
    def _paths_by_name(self) -> dict[str, list[QualifiedName]]:
        paths_by_name: dict[str, list[QualifiedName]] = {}
        for path in self._entries:
            if path != make_subclass_key(path[-1]):
                paths_by_name.setdefault(path[-1], []).append(path)
        return paths_by_name

    def find_ancestors(self, class_: Declaration) -> set[Declaration]:
        """Return every class that has the name of a direct or indirect base of `class_`."""
        reached = find_reachable(class_, self._iter_bases) - {class_}
        return {ancestor for ancestor in reached if ancestor.kind is DeclKind.CLASS}

    def _iter_bases(self, declaration: Declaration) -> Iterator[Declaration]:
        names: Iterable[str] = declaration.bases
        if declaration.kind is DeclKind.ALIAS:
            # A template may derive from its arguments.
            names = extract_identifiers(get_node_text(declaration.whole).split("=", 1)[-1])
        for path in (path for name in names for path in self.find_qualified_names(name)):
            declared = (
                x for x in self.get_declarations(path) if declaration.unit.may_use_types_of(x.unit)
            )
            yield from (x for x in declared if x.kind in (DeclKind.CLASS, DeclKind.ALIAS))

    def has_external_linkage(self, entry: IndexEntry) -> bool:
        """Return whether files that do not include the declaration `entry` may use it."""
        is_member = self.is_class(entry.path[:-1])
        if entry.kind is DeclKind.FUNCTION:
            return is_member or not entry.private
        same_name = [other for _, other in self._entries[entry.path]]
        if entry.kind is DeclKind.CLASS:  # Members of a same-named namespace resemble its own.
            return is_member or any(other.kind is DeclKind.NAMESPACE for other in same_name)
        is_extern = not all(other.defined for other in same_name)
        return is_member or (entry.kind is DeclKind.VARIABLE and is_extern)

    def find_includers(self, unit: Unit) -> list[Unit]:
        """Return the files that include `unit`, directly or transitively."""
        return [
            other for other in self.units.values() if unit in other.visible and other is not unit
        ]

    def _is_file_local(self, unit: Unit, entry: IndexEntry) -> bool:
        """Return whether `entry` affects only the code of `unit`.

        Any result that reaches that code already depends on the key of `unit`.
        """
        unshared = not unit.is_header and unit not in self._included
        is_private = entry.private and not self.is_class(entry.path[:-1])
        return unshared and (entry.kind in _NEVER_LINKED or is_private)

    @functools.cached_property
    def _included(self) -> set[Unit]:
        return {header for unit in self.units.values() for header in unit.includes.values()}

    def _load_units(self, paths: list[str]) -> None:
        included: dict[Unit, dict[str, str]] = {}
        while paths:
            ids = {path: self._tree.get_content_id(path) for path in paths}
            self._read_files(path for path in paths if ("directives", ids[path]) not in self._memo)
            units = [self._add_unit(path, ids[path]) for path in paths]
            included.update((unit, self._resolve_includes(unit)) for unit in units)
            required = {target for unit in units for target in included[unit].values()}
            paths = sorted(required - self.units.keys())
        for unit, targets in included.items():
            unit.includes = {header_name: self.units[path] for header_name, path in targets.items()}

    def _add_unit(self, path: str, content_id: str) -> Unit:
        def read_pieces() -> Pieces:
            self._read_files([path])
            if (pieces := self._pieces[path]) is None:
                raise LimitError("the file is listed but cannot be read")
            return pieces

        def scan_directives() -> tuple[Directive, ...]:
            return tuple(directive for _, directive in read_pieces() if directive is not None)

        try:
            directives = self._memo.get_or_compute(("directives", content_id), scan_directives)
        except LimitError:
            directives = ()  # Indexing raises the same error, and reports it.
        self.units[path] = Unit(self.profile, path, content_id, directives, read_pieces)
        return self.units[path]

    def _read_files(self, paths: Iterable[str]) -> None:
        if unread := [path for path in paths if path not in self._pieces]:
            for path, text in self._tree.read_texts(unread):
                self._pieces[path] = None if text is None else list(split_directives(text))

    def _resolve_includes(self, unit: Unit) -> dict[str, str]:
        resolved = {}
        for header_name in (
            directive.rest for directive in unit.directives if directive.word == "include"
        ):
            name = header_name.strip('<>"')
            directories = (posixpath.dirname(unit.path), *self.profile.include_folders)
            candidates = (posixpath.normpath(f"{directory}/{name}") for directory in directories)
            target = next((path for path in candidates if path in self._paths), None)
            if target is None and header_name.startswith('"'):
                target = self._by_name.get(name)
            if target is not None:
                resolved[header_name] = target
        return resolved

    def _index_units(self, units: list[Unit]) -> None:
        unindexed = [unit for unit in units if ("index", unit.key) not in self._memo]
        self._read_files(unit.path for unit in unindexed)
        results = map_in_parallel(self._make_index, unindexed, _FILES_PER_PROCESS)
        for unit, result in zip(unindexed, results, strict=True):
            if isinstance(result, str):
                self.unreadable[unit.path] = result
            else:
                self._memo.store(("index", unit.key), result)
        for unit in units:
            unit.code, index = self._memo.load(("index", unit.key)) or (b"", DeclarationIndex())
            self.indexes[unit] = index
            for entry in index.entries:
                for path in (entry.path, *map(make_subclass_key, entry.bases)):
                    self._entries.setdefault(path, []).append((unit, entry))
        self._pieces.clear()

    def _make_index(self, unit: Unit) -> tuple[bytes, DeclarationIndex] | str:
        """Return a file's preprocessed text and its index, or why it cannot be read."""
        try:
            index = build_index(unit.root, self.profile)
        except LimitError as error:
            return str(error)
        except RecursionError:
            return "its C++ nests too deeply"
        if not unit.is_header:  # Any one process evaluates few of these.
            unit.free_syntax_tree()
        return unit.code, index
