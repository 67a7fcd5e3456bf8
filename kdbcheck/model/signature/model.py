"""An argument list as byte ranges."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache

# For functions of argument lists: thousands of rows and launches have only a few distinct ones.
cache_by_signature = lru_cache(maxsize=2048)


class ArgKind(StrEnum):
    """Whether an argument is a pointer or is passed by value."""

    POINTER = "pointer"
    VALUE = "value"


class ValueClass(StrEnum):
    """The type category of a value. Source code specifies it; a binary rarely does."""

    INTEGER = "integer"
    FLOAT = "float"
    STRUCT = "struct"


@dataclass(frozen=True)
class StructField:
    """A scalar in a struct, or an array of them. Its offset counts from the struct's start."""

    name: str  # a path, such as `view.size` or `pairs[1].first`; empty when it is not known
    offset: int
    size: int  # of one element
    kind: ArgKind = ArgKind.VALUE
    form: ValueClass | None = None
    count: int = 1
    # The array's dimensions after the first: (4,) for `a[2][4]`. Empty if none or not known.
    inner_dimensions: tuple[int, ...] = ()

    @property
    def end(self) -> int:
        return self.offset + self.size * self.count


@dataclass(frozen=True)
class Arg:
    """One argument: a range of bytes in the argument buffer."""

    offset: int
    size: int
    kind: ArgKind
    name: str | None = None
    form: ValueClass | None = None
    # The scalars of a host struct that may correspond to several kernel arguments. Their offsets
    # are relative to the start of the buffer.
    members: tuple[Arg, ...] = ()
    # The members of any struct whose source is available, on either side. Empty if unknown.
    fields: tuple[StructField, ...] = ()

    @property
    def end(self) -> int:
        return self.offset + self.size


@dataclass(frozen=True)
class Signature:
    """The explicit arguments, in order. The runtime supplies the hidden ones."""

    args: tuple[Arg, ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        # Hash only numbers: the result is pickled, and string hashes differ between processes.
        return hash(tuple((arg.offset, arg.size, len(arg.name or "")) for arg in self.args))

    @property
    def bytes(self) -> int:
        return max((arg.end for arg in self.args), default=0)

    @cached_property
    def layout(self) -> tuple[tuple[int, int, ArgKind], ...]:
        """The offset, size and kind of each argument: all that a binary shows."""
        return tuple((arg.offset, arg.size, arg.kind) for arg in self.args)


def align_up(offset: int, alignment: int) -> int:
    return -(-offset // alignment) * alignment
