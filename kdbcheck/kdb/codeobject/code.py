"""Read and compare the instructions, data and kernel descriptors of code objects."""

import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from kdbcheck.kdb.codeobject import bundle
from kdbcheck.kdb.codeobject.model import CodeObjectError

# pyelftools would take longer to parse a row's symbols than clang takes to assemble the row.
_SECTION_TABLE = struct.Struct("<40xQ12xHH")
_SECTION = struct.Struct("<II8xQQQI20x")
_SYMBOL = struct.Struct("<I2xHQ8x")
_SYMTAB, _RELA, _DYNSYM, _REL = 2, 4, 11, 9
_RELOCATION_BYTES = {_RELA: 24, _REL: 16}
_LOADED_SECTIONS = (".text", ".rodata", ".data")
_DESCRIPTOR_SUFFIX = ".kd"
# Clang emits this symbol, unused, when it builds without the device libraries.
_ABI_CONSTANT = "__oclc_ABI_version"
_WORD_BYTES = 4
# The fields of a kernel descriptor by their offsets, from LLVM's AMDGPU usage guide.
_DESCRIPTOR_FIELDS = {
    0: "group_segment_fixed_size",
    4: "private_segment_fixed_size",
    8: "kernarg_size",
    44: "compute_pgm_rsrc3",
    48: "compute_pgm_rsrc1",
    52: "compute_pgm_rsrc2",
    56: "kernel_code_properties",
}
_DESCRIPTOR_BYTES = 64
_ENTRY_OFFSET = (16, 20)  # The linker chooses it, so the entry points are compared instead.


class _Section(NamedTuple):
    name: int
    kind: int
    address: int
    offset: int
    size: int
    link: int


@dataclass(frozen=True)
class MachineCode:
    """The parts of a code object that a device runs, independent of link addresses."""

    sections: dict[str, bytes]  # with zeros for the descriptors
    descriptors: dict[str, bytes]  # by kernel
    entries: dict[str, tuple[str, int]]  # the section and offset at which each kernel starts
    tools: tuple[str, ...]  # the compilers and the linker that `.comment` names
    is_final: bool  # False if linking would change more than the descriptors


@dataclass(frozen=True)
class CodeDifference:
    """The first difference between two code objects."""

    part: str  # such as "code", "data" or "descriptor"
    kernel: str | None
    place: str  # a description of the location, with the value on each side


def read_machine_code(data: bytes, bundle_id: str | None = None) -> MachineCode:
    """Read a code object, or a bundle's entry. Raises only CodeObjectError."""
    if bundle_id is not None:
        decompressed = (
            bundle.decompress_bundle(data) if data.startswith(bundle.COMPRESSED_MAGIC) else data
        )
        data = dict(bundle.read_device_entries(decompressed))[bundle_id]
    try:
        return _parse_machine_code(data)
    except (struct.error, IndexError, KeyError, ValueError, OverflowError) as error:
        raise CodeObjectError("its section or symbol table is missing or damaged") from error


def _parse_machine_code(data: bytes) -> MachineCode:
    start, count, names_index = _SECTION_TABLE.unpack_from(data)
    table = data[start : start + count * _SECTION.size]
    sections = [_Section(*fields) for fields in _SECTION.iter_unpack(table)]
    section_names = [
        _read_c_string(data, sections[names_index].offset + section.name) for section in sections
    ]
    sections_by_name = dict(zip(section_names, sections, strict=True))
    loaded = {
        section_name: bytearray(_get_section_bytes(data, section))
        for section_name, section in sections_by_name.items()
        if section_name in _LOADED_SECTIONS
    }
    symbol_locations = {
        name: (section_names[index], value - sections[index].address)
        for name, index, value in _iter_symbols(data, sections)
    }
    if _ABI_CONSTANT in symbol_locations and symbol_locations[_ABI_CONSTANT][0] in loaded:
        section_name, offset = symbol_locations[_ABI_CONSTANT]
        loaded[section_name][offset : offset + _WORD_BYTES] = bytes(_WORD_BYTES)
    descriptors, entries = {}, {}
    for name, (section_name, offset) in symbol_locations.items():
        if name.endswith(_DESCRIPTOR_SUFFIX):
            kernel, end = name.removesuffix(_DESCRIPTOR_SUFFIX), offset + _DESCRIPTOR_BYTES
            descriptors[kernel] = bytes(loaded[section_name][offset:end])
            loaded[section_name][offset:end] = bytes(len(descriptors[kernel]))
            entries[kernel] = symbol_locations.get(kernel, ("", 0))
    comment = (
        _get_section_bytes(data, sections_by_name[".comment"])
        if ".comment" in sections_by_name
        else b""
    )
    relocation_count = sum(
        section.size // _RELOCATION_BYTES[section.kind]
        for section in sections
        if section.kind in (_RELA, _REL)
    )
    has_unmerged_sections = any(
        section_name.startswith(_LOADED_SECTIONS) and section_name not in _LOADED_SECTIONS
        for section_name in section_names
    )
    return MachineCode(
        {section_name: bytes(contents) for section_name, contents in loaded.items()},
        descriptors,
        entries,
        tuple(sorted(set(comment.decode(errors="replace").split("\0")) - {""})),
        is_final=relocation_count <= len(descriptors) and not has_unmerged_sections,
    )


def _iter_symbols(data: bytes, sections: list[_Section]) -> Iterator[tuple[str, int, int]]:
    """Yield the name, section index and value of each symbol that is defined in a section."""
    tables = {section.kind: section for section in sections}
    table = tables.get(_SYMTAB) or tables[_DYNSYM]
    for name, index, value in _SYMBOL.iter_unpack(_get_section_bytes(data, table)):
        if 0 < index < len(sections):
            yield _read_c_string(data, sections[table.link].offset + name), index, value


def _get_section_bytes(data: bytes, section: _Section) -> bytes:
    return data[section.offset : section.offset + section.size]


def _read_c_string(data: bytes, start: int) -> str:
    return data[start : data.index(b"\0", start)].decode(errors="replace")


def find_first_difference(
    old: MachineCode, new: MachineCode, ignored_bits: Mapping[int, int]
) -> CodeDifference | None:
    """Compare the instructions, then the descriptors, then the data.

    `ignored_bits` maps the offset of a descriptor word to the mask of bits that may differ.
    """
    differences = (
        *_diff_section(old, new, ".text", "code"),
        *(
            difference
            for kernel in old.descriptors
            for difference in _diff_descriptor(old, new, kernel, ignored_bits)
        ),
        *_diff_section(old, new, ".rodata", "data"),
        *_diff_section(old, new, ".data", "data"),
    )
    return differences[0] if differences else None


def _diff_section(
    old: MachineCode, new: MachineCode, section_name: str, part: str
) -> Iterator[CodeDifference]:
    before, after = old.sections.get(section_name, b""), new.sections.get(section_name, b"")
    if before == after or (part == "data" and before.rstrip(b"\0") == after.rstrip(b"\0")):
        return
    offset = 0
    while before[offset : offset + _WORD_BYTES] == after[offset : offset + _WORD_BYTES]:
        offset += _WORD_BYTES
    starts = (
        (start, name)
        for name, (entry_section, start) in old.entries.items()
        if entry_section == section_name
    )
    start, kernel = max((entry for entry in starts if entry[0] <= offset), default=(0, None))
    container_name = f"`{kernel}`" if kernel else section_name
    values = _format_values(
        before[offset : offset + _WORD_BYTES], after[offset : offset + _WORD_BYTES]
    )
    yield CodeDifference(part, kernel, f"at byte {offset - start:#x} of {container_name}: {values}")


def _diff_descriptor(
    old: MachineCode, new: MachineCode, kernel: str, ignored_bits: Mapping[int, int]
) -> Iterator[CodeDifference]:
    before, after = old.descriptors[kernel], new.descriptors.get(kernel, b"")
    if old.entries[kernel] != new.entries.get(kernel):
        yield CodeDifference("descriptor", kernel, f"in the entry point of `{kernel}`")
    for offset in range(0, _DESCRIPTOR_BYTES, _WORD_BYTES) if before != after else ():
        values = before[offset : offset + _WORD_BYTES], after[offset : offset + _WORD_BYTES]
        changed_bits = int.from_bytes(values[0], "little") ^ int.from_bytes(values[1], "little")
        if offset not in _ENTRY_OFFSET and changed_bits & ~ignored_bits.get(offset, 0):
            field = _DESCRIPTOR_FIELDS.get(offset, f"byte {offset}")
            yield CodeDifference(
                "descriptor", kernel, f"in {field} of `{kernel}`: {_format_values(*values)}"
            )


def _format_values(before: bytes, after: bytes) -> str:
    old, new = (f"0x{word[::-1].hex()}" if word else "nothing" for word in (before, after))
    return f"the row has {old}, and the fresh build {new}"
