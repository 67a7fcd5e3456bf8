"""The host's kernel launches, and the launch sites that could not be resolved."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, overload

from kdbcheck.model.location import Location
from kdbcheck.model.signature import Signature

_ANY_FILE = re.compile(r"\**(\.\w+\**)?")  # at most a file extension, such as `*.s`


class Packing(StrEnum):
    """How a launch lays its arguments out."""

    VARIADIC = "variadic"  # kernel(a, b): a struct, then 48 zero bytes
    VECTOR = "vector"  # kernel(args): each aligned to its size, in a zeroed buffer
    COOPERATIVE = "cooperative"  # addresses of the values: only order and size matter


class Define(NamedTuple):
    """A macro or assembler symbol in the options that a launch compiles its kernel with."""

    name: str
    always: bool  # False when some paths to the launch leave it out
    values: tuple[str, ...] | None  # None when it is computed at run time; "" for a bare -DNAME


@dataclass(frozen=True)
class Options:
    """The defines and other flags that a launch compiles its kernel with."""

    defines: tuple[Define, ...] = ()
    complete: bool = False  # True if the options can contain no other define
    flags: tuple[str, ...] | None = None  # patterns of its other tokens; None if not recorded
    # The tokens that are always present, in order and space-separated. A define is represented by
    # its name.
    order: str = ""


@dataclass(frozen=True)
class Launch:
    """A call of one kernel with one layout. One source line has as many as its branches allow."""

    kernel_file: str  # shell-style pattern, with no `.o`
    kernel: str  # shell-style pattern
    signature: Signature
    source: Location
    packing: Packing = Packing.VARIADIC
    solvers: tuple[str, ...] = ()  # class names, with no namespace or template arguments
    # The miopenDataType_t enumerators, such as "miopenHalf", for which this line has this
    # layout. Empty when the layout does not depend on the data type.
    data_types: tuple[str, ...] = ()
    options: Options = Options()
    # Every size that its work-group may have, in ascending order. Empty when one is not known.
    work_group_sizes: tuple[int, ...] = ()
    # Why this launch may never happen: it, or its association with this kernel, depends on
    # unsupported code. A mismatch with such a launch proves nothing.
    doubt: str | None = None


class LazyLaunches(Sequence[Launch]):
    """Launches whose kernel files are known up front. Each is decoded on first access."""

    def __init__(self, kernel_files: Sequence[str]) -> None:
        self.kernel_files = kernel_files
        self._decoded: list[Launch | None] = [None] * len(kernel_files)

    @abstractmethod
    def decode(self, position: int) -> Launch: ...

    @overload
    def __getitem__(self, index: int) -> Launch: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Launch]: ...
    def __getitem__(self, index: int | slice) -> Launch | Sequence[Launch]:
        if isinstance(index, slice):
            return tuple(self)[index]
        launch = self._decoded[index] = self._decoded[index] or self.decode(index)
        return launch

    def __len__(self) -> int:
        return len(self._decoded)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and tuple(self) == tuple(other)


@dataclass(frozen=True)
class UnresolvedSite:
    """A launch site whose file, kernel or arguments could not be derived."""

    source: Location
    reason: str
    kernel_file: str | None = None  # None when the file is wholly unknown
    kernel: str | None = None
    solvers: tuple[str, ...] = ()
    # Changes when the code that was read for this site does, so `diff` can detect whether an
    # unresolved launch changed.
    digest: str = ""
    function_digest: str = ""  # of the enclosing function alone; empty when not recorded

    @property
    def has_known_file(self) -> bool:
        return not _ANY_FILE.fullmatch(self.kernel_file or "")


@dataclass(frozen=True)
class Coverage:
    """Counts of the launch sites, and of those whose every path is resolved."""

    sites: int = 0
    resolved: int = 0
    solver_sites: int = 0
    solver_resolved: int = 0
    unresolved: tuple[UnresolvedSite, ...] = ()
