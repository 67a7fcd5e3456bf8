"""The header and notes of an AMDGPU ELF file.

An `ELFFile` rebuilds its parsers for each file, which costs more than decompressing the row. So one
set of parsers is shared, only the table entries that contain notes are parsed, and the few distinct
headers of a KDB are parsed once.
"""

import functools
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from elftools.elf.enums import ENUM_P_TYPE_BASE, ENUM_SH_TYPE_BASE
from elftools.elf.structs import ELFStructs

from kdbcheck.kdb.codeobject.limits import MAX_NOTE_BYTES, MAX_NOTES, require_within_limit
from kdbcheck.kdb.codeobject.model import CodeObjectError
from kdbcheck.model.signature import align_up

MAGIC = b"\x7fELF"

_STRUCTS: Any = ELFStructs(little_endian=True, elfclass=64)
_STRUCTS.create_basic_structs()
_STRUCTS.create_advanced_structs()
_HEADER_BYTES = _STRUCTS.Elf_Ehdr.sizeof()
_SEGMENT_BYTES = _STRUCTS.Elf_Phdr.sizeof()
_SECTION_BYTES = _STRUCTS.Elf_Shdr.sizeof()
# Not Elf_Nhdr, which would turn the type into the name of a GNU note.
_NOTE_HEADER = struct.Struct("<III")
_NOTE_ALIGNMENT = 4  # whatever the section's own alignment is
_NOTE_SEGMENT = ENUM_P_TYPE_BASE["PT_NOTE"].to_bytes(4, "little")
_NOTE_SECTION = ENUM_SH_TYPE_BASE["SHT_NOTE"].to_bytes(4, "little")
_64_BIT_LITTLE_ENDIAN = b"\x02\x01"
_SECTION_TABLE = slice(40, 48)  # e_shoff
_OS_ABI_HSA = 64  # pyelftools knows this number only by its meaning on ARM.

_ByteRange = tuple[int, int]  # offset and size


class Note(NamedTuple):
    """One record of an ELF note section."""

    owner: bytes
    type: int
    data: bytes


class Elf(NamedTuple):
    """The parts of an ELF file that describe a code object."""

    abi_version: int
    flags: int
    linked: bool
    notes: tuple[Note, ...]


def read_elf(data: bytes) -> Elf:
    _require_in_bounds(data, 0, _HEADER_BYTES)
    header = _parse_header(data[: _SECTION_TABLE.start], data[_SECTION_TABLE.stop : _HEADER_BYTES])
    segments = _get_entry_offsets(data, header["e_phoff"], header["e_phnum"], _SEGMENT_BYTES)
    sections = _get_entry_offsets(
        data, int.from_bytes(data[_SECTION_TABLE], "little"), header["e_shnum"], _SECTION_BYTES
    )
    if not sections:
        _require_complete_segments(data, segments)
    note_ranges = _find_note_segments(data, segments) or _find_note_sections(data, sections)
    require_within_limit(MAX_NOTE_BYTES, sum(size for _, size in note_ranges), "bytes of notes")
    notes = []
    for note_range in note_ranges:
        for note in _iter_notes(data, *note_range):
            notes.append(note)
            require_within_limit(MAX_NOTES, len(notes), "notes or more")
    linked = header["e_type"] != "ET_REL"
    return Elf(header["e_ident"]["EI_ABIVERSION"], header["e_flags"], linked, tuple(notes))


@functools.lru_cache(maxsize=256)
def _parse_header(before: bytes, after: bytes) -> Any:
    """Parse the header without the section table's offset, which differs from row to row."""
    data = before.ljust(_SECTION_TABLE.stop, b"\0") + after
    if data[4:6] != _64_BIT_LITTLE_ENDIAN:
        raise CodeObjectError("it is an ELF file, but not a 64-bit little-endian one")
    header = _STRUCTS.Elf_Ehdr.parse(data)
    if header["e_machine"] != "EM_AMDGPU":
        raise CodeObjectError(f"it is an ELF file for machine {header['e_machine']}, not AMDGPU")
    if data[7] != _OS_ABI_HSA:
        raise CodeObjectError(f"it is built for OS ABI {data[7]}, not for the HSA runtime")
    return header


def _get_entry_offsets(data: bytes, offset: int, count: int, entry_bytes: int) -> range:
    """Return the start offset of each table entry."""
    if count:
        _require_in_bounds(data, offset, count * entry_bytes)
    return range(offset, offset + count * entry_bytes, entry_bytes)


def _require_complete_segments(data: bytes, segments: range) -> None:
    """Detect truncation in a file that has no trailing section table to reveal it."""
    for start in segments:
        _require_in_bounds(data, *_parse_segment_range(data[start : start + _SEGMENT_BYTES]))


def _find_note_segments(data: bytes, segments: range) -> list[_ByteRange]:
    return [
        _parse_segment_range(data[start : start + _SEGMENT_BYTES])
        for start in segments
        if data.startswith(_NOTE_SEGMENT, start)
    ]


@functools.lru_cache(maxsize=8192)
def _parse_segment_range(entry: bytes) -> _ByteRange:
    segment = _STRUCTS.Elf_Phdr.parse(entry)
    return segment["p_offset"], segment["p_filesz"]


def _find_note_sections(data: bytes, sections: range) -> list[_ByteRange]:
    headers = (
        _STRUCTS.Elf_Shdr.parse(data[start : start + _SECTION_BYTES])
        for start in sections
        if data[start + 4 : start + 8] == _NOTE_SECTION
    )
    return [(header["sh_offset"], header["sh_size"]) for header in headers]


def _iter_notes(data: bytes, offset: int, size: int) -> Iterator[Note]:
    _require_in_bounds(data, offset, size)
    note_bytes = data[offset : offset + size]
    position = 0
    while position + _NOTE_HEADER.size <= size:
        owner_size, data_size, note_type = _NOTE_HEADER.unpack_from(note_bytes, position)
        owner_start = position + _NOTE_HEADER.size
        start = align_up(owner_start + owner_size, _NOTE_ALIGNMENT)
        if start + data_size > size:
            raise CodeObjectError("one of its notes runs past the end of the note section")
        owner = note_bytes[owner_start : owner_start + owner_size].rstrip(b"\0")
        yield Note(owner, note_type, note_bytes[start : start + data_size])
        position = align_up(start + data_size, _NOTE_ALIGNMENT)


def _require_in_bounds(data: bytes, offset: int, size: int) -> None:
    if offset + size > len(data):
        raise CodeObjectError(
            f"its ELF file is cut short: it has {len(data):,} bytes and needs {offset + size:,}"
        )
