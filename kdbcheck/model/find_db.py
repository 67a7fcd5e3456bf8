"""The solvers that a find-db selects, whose kernels a KDB should contain."""

from dataclasses import dataclass

from kdbcheck.model.data_types import DataType


@dataclass(frozen=True)
class FirstChoice:
    """A solver that comes first, as the fastest, for some problems of one data type."""

    solver: str  # as the find-db names it
    data_type: DataType
    problems: int
    example: str  # the key of one of them


@dataclass(frozen=True)
class FindDbChoices:
    """The first choices of one find-db."""

    name: str
    arch: str | None  # None if the file's name does not specify it
    choices: tuple[FirstChoice, ...]
    unread_lines: tuple[int, ...] = ()

    def is_for_arch(self, arch: str | None) -> bool:
        return None in (arch, self.arch) or arch == self.arch
