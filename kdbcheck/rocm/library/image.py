"""A shared library of any format, as the loader would map it."""

import mmap
import struct
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kdbcheck.rocm.library.model import Span


class CorruptImageError(Exception):
    """The file's headers or tables cannot be parsed."""


class Section(NamedTuple):
    """Bytes of the file that are mapped at an address."""

    address: int
    offset: int
    size: int
    is_code: bool


class Image(ABC):
    """A library's bytes by virtual address, with its format's symbol and relocation tables."""

    def __init__(self, data: mmap.mmap, sections: Iterable[Section], cpu: str) -> None:
        self.data = data
        self.sections = sorted(section for section in sections if section.size)
        self.cpu = cpu
        self._section_addresses = [section.address for section in self.sections]
        if any(section.offset + section.size > len(data) for section in self.sections):
            raise CorruptImageError

    @property
    def is_x86_64(self) -> bool:
        return self.cpu == "x86-64"

    @abstractmethod
    def find_symbols(self, prefix: str) -> dict[str, int]:
        """Return the address of each defined symbol whose name starts with `prefix`."""

    @abstractmethod
    def read_pointer(self, slot: int) -> int | None:
        """Return the relocated pointer at the address `slot`, or None if there is no pointer."""

    @property
    @abstractmethod
    def functions(self) -> Sequence[int]:
        """The sorted function addresses, from the unwind tables, which stripping keeps."""

    def find_section(self, address: int) -> Section | None:
        if (index := bisect_right(self._section_addresses, address)) == 0:
            return None
        section = self.sections[index - 1]
        return section if address < section.address + section.size else None

    def read(self, address: int, size: int) -> bytes:
        """Return up to `size` bytes at `address`, stopping at the end of their section."""
        if (section := self.find_section(address)) is None:
            return b""
        start = section.offset + address - section.address
        return self.data[start : min(start + size, section.offset + section.size)]

    def read_uint64(self, address: int) -> int | None:
        """Return the 64-bit number at an address, before relocation."""
        data = self.read(address, 8)
        return struct.unpack("<Q", data)[0] if len(data) == 8 else None

    def find_string(self, address: int) -> Span | None:
        """Return the span of the string at `address` in a data section, excluding its NUL."""
        section = self.find_section(address)
        if section is None or section.is_code:
            return None
        start = section.offset + address - section.address
        end = self.data.find(b"\0", start, section.offset + section.size)
        return None if end < 0 else Span(start, end - start)
