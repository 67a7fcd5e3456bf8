"""The kernels of an assembly file, which its metadata declares."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kdbcheck.model.contract.kernel_source.kernel_set import Definition, KernelFile
from kdbcheck.model.location import Location
from kdbcheck.source.kernels.assembly.interpreter import AssemblyInterpreter
from kdbcheck.source.kernels.assembly.lines import (
    METADATA,
    AssemblyStatement,
    find_instruction_like_macros,
    parse_assembly,
)
from kdbcheck.source.kernels.collector import KernelCollector
from kdbcheck.source.kernels.files import KernelSources

_OPENING, _CLOSING, _ARGS = "\n.amdgpu_metadata\n", ".end_amdgpu_metadata", "\n    .args:\n"
# The fields of one kernel up to its arguments, in which only the name and the limit matter.
_KERNEL_HEAD = re.compile(
    r"---\n[^\n]*\namdhsa\.kernels:\n  - \.name: (\w+)(?:\n    \.\w[^\n\\]*)*"
)
_LABEL = re.compile(r"\n[ \t]*([\w.]+):")
_LIMIT = re.compile(r"\.max_flat_workgroup_size\s*:(.*)")


class AssemblyReader:
    """Reads the assembly kernel files of one tree."""

    def __init__(self, sources: KernelSources, unkeyed_defines: frozenset[str]) -> None:
        self._sources, self._unkeyed_defines = sources, unkeyed_defines
        self._statements: dict[tuple[str, frozenset[str]], list[AssemblyStatement]] = {}
        self._has_metadata: dict[str, bool] = {}
        self._header_names: dict[str, tuple[frozenset[str], frozenset[str]]] = {}
        self._by_arguments: dict[tuple[str, ...], KernelFile] = {}

    def read(self, path: str, text: str, digest: str, included: Sequence[str]) -> KernelFile:
        metadata_in_header = any(map(self._may_have_metadata, included))
        file = None if metadata_in_header else self._read_trailing_metadata(path, text, digest)
        return file or self._interpret_file(path, text, digest, included)

    def _read_trailing_metadata(self, path: str, text: str, digest: str) -> KernelFile | None:
        """Read only the metadata at the end of `text`; None if this fast path does not apply.

        Thousands of generated files differ in little but the kernel name. Metadata that ends a file
        is outside every macro and conditional, so the code before it need not be read.
        """
        start = text.rfind(_OPENING)
        if start < 0 or not text[-64:].rstrip().endswith(_CLOSING):
            return None
        if text.find(_OPENING.strip(), 0, start) >= 0:
            return None
        path, line = self._sources.tree.prefix + path, text.count("\n", 0, start) + 2
        head, _, arguments = text[start + len(_OPENING) :].partition(_ARGS)
        match, key = _KERNEL_HEAD.fullmatch(head), (*_LIMIT.findall(head), arguments)
        cached_file = self._by_arguments.get(key) if match else None
        if match and cached_file:
            (prototype,), source = cached_file.definitions, Location(path, line)
            definition = Definition(
                match[1], prototype.when, prototype.parameters, source, prototype.workgroup_limit
            )
            causes = tuple(replace(cause, source=source) for cause in cached_file.causes)
            return KernelFile(
                path, digest, cached_file.terms, (definition,), cached_file.exhaustive, "", causes
            )
        relative_path = path.removeprefix(self._sources.tree.prefix)
        file = self._interpret_file(relative_path, "\n" * (line - 2) + text[start:], digest, ())
        if match and [kernel.name for kernel in file.definitions] == [match[1]]:
            self._by_arguments[key] = file
        return file

    def _interpret_file(
        self, path: str, text: str, digest: str, included: Sequence[str]
    ) -> KernelFile:
        collector = KernelCollector(path)
        for header in included:
            if header not in self._header_names:
                self._header_names[header] = _find_macros_and_labels(
                    self._sources.read_include(header) or ""
                )
        macros, labels = _find_macros_and_labels(text)
        for header_macros, header_labels in map(self._header_names.__getitem__, included):
            macros, labels = macros | header_macros, labels | header_labels
        interpreter = AssemblyInterpreter(
            collector, self._unkeyed_defines | labels, partial(self._load_include, macros)
        )
        interpreter.execute_file(parse_assembly(text, path, macros), path)
        return collector.build_kernel_file(self._sources.tree.prefix, digest)

    def _may_have_metadata(self, path: str) -> bool:
        if path not in self._has_metadata:
            text = self._sources.read_include(path)
            self._has_metadata[path] = text is None or METADATA.search(text) is not None
        return self._has_metadata[path]

    def _load_include(
        self, macros: frozenset[str], name: str, includer: str
    ) -> tuple[str, list[AssemblyStatement]] | None:
        path = self._sources.resolve_include(name, includer)
        if path is None or (text := self._sources.read_include(path)) is None:
            return None
        if (path, macros) not in self._statements:
            self._statements[path, macros] = parse_assembly(text, path, macros)
        return path, self._statements[path, macros]


def _find_macros_and_labels(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the macros named like instructions, and the labels, whose values are unknown."""
    return find_instruction_like_macros(text), frozenset(_LABEL.findall(text))
