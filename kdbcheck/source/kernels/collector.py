"""Collect the kernel definitions of one file, and export them as a `KernelFile`."""

from collections.abc import Callable
from dataclasses import replace

from kdbcheck.model.contract.kernel_source.causes import UnknownCause
from kdbcheck.model.contract.kernel_source.kernel_set import Definition, KernelFile
from kdbcheck.model.contract.kernel_source.terms import Term
from kdbcheck.model.location import Location
from kdbcheck.source.kernels.guards import ALWAYS, NEVER, Guard, GuardManager
from kdbcheck.source.kernels.term_builder import TermBuilder


class KernelCollector:
    """Collects a file's kernels, each with the guard under which it is defined."""

    def __init__(self, path: str) -> None:
        self._path = path
        self.builder = TermBuilder(Location(path, 1))
        self.guards = GuardManager(self.builder)
        self._incomplete: list[tuple[Guard, int]] = []
        self._kernels: dict[tuple[str, int, int], tuple[Guard, Location]] = {}

    def add_kernel(
        self, name: str, guard: Guard, parameters: int, limit: int, source: Location
    ) -> None:
        """Record a definition. `name` may have placeholders; `limit` is the workgroup limit."""
        previous_guard, source = self._kernels.get((name, parameters, limit), (NEVER, source))
        self._kernels[name, parameters, limit] = (self.guards.or_(previous_guard, guard), source)

    def mark_incomplete(self, guard: Guard, unknown: int) -> None:
        """Record that other kernels may exist under `guard`. The term `unknown` has the cause."""
        if guard != NEVER:
            self._incomplete.append((guard, unknown))

    def build_kernel_file(self, prefix: str, digest: str) -> KernelFile:
        """Build the `KernelFile`, with only the terms that a kernel depends on."""
        causes: dict[UnknownCause, int] = {}
        table: dict[Term, int] = {}
        new_indexes: dict[int, int] = {}

        def copy_term(index: int) -> int:
            if index not in new_indexes:
                op, literal, operands = self.builder.terms[index]
                if op == "unknown":
                    literal = causes.setdefault(self.builder.causes[index], len(causes))
                term = Term(op, literal, tuple(map(copy_term, operands)))
                new_indexes[index] = table.setdefault(term, len(table))
            return new_indexes[index]

        definitions = tuple(
            Definition(
                copy_term(self.builder.add_text(name)) if "$" in name else name,
                copy_term(self.guards.to_term(guard)),
                copy_term(parameters),
                source,
                copy_term(limit),
            )
            for (name, parameters, limit), (guard, source) in self._kernels.items()
        )
        exhaustive = copy_term(self.guards.select_term(self._incomplete, ALWAYS, self.builder.true))
        file = KernelFile(
            self._path, digest, tuple(table), definitions, exhaustive, causes=tuple(causes)
        )
        return map_paths(file, lambda path: prefix + path)


def build_unknown_file(path: str, digest: str, cause: UnknownCause) -> KernelFile:
    """Build a `KernelFile` whose kernels are all unknown because of `cause`."""
    return KernelFile(path, digest, (Term("unknown", 0),), exhaustive=0, causes=(cause,))


def map_paths(file: KernelFile, convert: Callable[[str], str]) -> KernelFile:
    """Apply `convert` to the path of `file`, and to those of its definitions and causes."""

    def convert_source[T: (Definition, UnknownCause)](item: T) -> T:
        return replace(item, source=Location(convert(item.source.path), item.source.line))

    return replace(
        file,
        path=convert(file.path),
        definitions=tuple(convert_source(definition) for definition in file.definitions),
        causes=tuple(convert_source(cause) for cause in file.causes),
    )
