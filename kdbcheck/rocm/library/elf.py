"""Read `libMIOpen.so`.

pyelftools locates the tables, but they are too long for its entry-by-entry parser.
"""

import mmap
import struct
from collections.abc import Iterator
from functools import cached_property
from typing import IO, Any, cast

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from kdbcheck.rocm.library.image import CorruptImageError, Image, Section

_SYMBOL = struct.Struct("<IxxHQ8x")  # name, section, value
_RELOCATION = struct.Struct("<QIIq")  # slot, type, symbol, addend
_UINT64 = struct.Struct("<Q")
_R_X86_64_64, _R_X86_64_GLOB_DAT, _R_X86_64_RELATIVE = 1, 6, 8
# Version 1, with 32-bit offsets from the section's start: what every linker writes.
_EH_FRAME_HDR_PREFIX = b"\x01\x1b\x03\x3b"


class ElfImage(Image):
    """An ELF shared library."""

    def __init__(self, data: mmap.mmap) -> None:
        try:
            elf = ELFFile(cast(IO[bytes], data))
            self._sections = [(section.name, section.header) for section in elf.iter_sections()]
        except Exception as error:  # On corrupt input, pyelftools raises errors of many types.
            raise CorruptImageError from error
        mapped = (
            Section(
                header.sh_addr,
                header.sh_offset,
                header.sh_size,
                bool(header.sh_flags & SH_FLAGS.SHF_EXECINSTR),
            )
            for _, header in self._sections
            if header.sh_type == "SHT_PROGBITS" and header.sh_flags & SH_FLAGS.SHF_ALLOC
        )
        self._is_readable = elf.elfclass == 64 and elf.little_endian
        is_x86_64 = self._is_readable and elf["e_machine"] == "EM_X86_64"
        super().__init__(data, mapped, "x86-64" if is_x86_64 else elf.get_machine_arch())

    def find_symbols(self, prefix: str) -> dict[str, int]:
        addresses, encoded_prefix = {}, prefix.encode()
        for table in self._find_section_headers("SHT_DYNSYM", "SHT_SYMTAB"):
            names = self._read_section(self._get_linked_section(table))
            for start, section, value in self._iterate_entries(table, _SYMBOL):
                if section and names.startswith(encoded_prefix, start):
                    addresses[names[start : names.find(b"\0", start)].decode("latin-1")] = value
        return addresses

    def read_pointer(self, slot: int) -> int | None:
        return self._pointers.get(slot)

    @cached_property
    def _pointers(self) -> dict[int, int]:
        slots = {slot: self.read_uint64(slot) or 0 for slot in self._list_packed_relocations()}
        for table in self._find_section_headers("SHT_RELA"):
            symbols = list(self._iterate_entries(self._get_linked_section(table), _SYMBOL))
            for slot, kind, symbol, addend in self._iterate_entries(table, _RELOCATION):
                if kind == _R_X86_64_RELATIVE:
                    slots[slot] = addend
                elif kind in (_R_X86_64_64, _R_X86_64_GLOB_DAT) and symbol < len(symbols):
                    slots[slot] = symbols[symbol][2] + addend
        return slots

    @cached_property
    def functions(self) -> list[int]:
        for name, header in self._sections:
            if (
                name == ".eh_frame_hdr"
                and (index := self._read_section(header))[:4] == _EH_FRAME_HDR_PREFIX
            ):
                pairs = struct.iter_unpack("<i4x", index[12 : 12 + (len(index) - 12) // 8 * 8])
                return sorted(header.sh_addr + start for (start,) in pairs)
        return []

    def _list_packed_relocations(self) -> Iterator[int]:
        """Decode SHT_RELR: an even entry is a slot, and an odd one a bitmap of the next 63."""
        for table in self._find_section_headers("SHT_RELR"):
            next_slot = 0
            for (entry,) in self._iterate_entries(table, _UINT64):
                if entry & 1:
                    yield from (next_slot + 8 * bit for bit in range(63) if entry >> bit & 2)
                    next_slot += 8 * 63
                else:
                    yield entry
                    next_slot = entry + 8

    def _find_section_headers(self, *types: str) -> list[Any]:
        return [
            header for _, header in self._sections if header.sh_type in types and self._is_readable
        ]

    def _get_linked_section(self, header: Any) -> Any:
        if header.sh_link >= len(self._sections):
            raise CorruptImageError
        return self._sections[header.sh_link][1]

    def _read_section(self, header: Any) -> bytes:
        if header.sh_offset + header.sh_size > len(self.data):
            raise CorruptImageError
        return self.data[header.sh_offset : header.sh_offset + header.sh_size]

    def _iterate_entries(
        self, header: Any, entry_struct: struct.Struct
    ) -> Iterator[tuple[int, ...]]:
        table = self._read_section(header)
        return entry_struct.iter_unpack(table[: len(table) - len(table) % entry_struct.size])
