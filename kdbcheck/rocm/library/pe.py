"""Read `MIOpen.dll`."""

import mmap
import struct
from functools import cached_property

import pefile

from kdbcheck.rocm.library.image import CorruptImageError, Image, Section

_EXPORT_DIRECTORY = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]
_EXCEPTION_DIRECTORY = pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXCEPTION"]
_RUNTIME_FUNCTION = struct.Struct("<I8x")  # start; its end and unwinding data are not needed


class PeImage(Image):
    """A Windows DLL, mapped at its preferred base address."""

    def __init__(self, data: mmap.mmap) -> None:
        try:
            pe = pefile.PE(data=data, fast_load=True)
            pe.parse_data_directories([_EXPORT_DIRECTORY])
            self._unwind_directory = pe.OPTIONAL_HEADER.DATA_DIRECTORY[_EXCEPTION_DIRECTORY]
        except Exception as error:  # On corrupt input, pefile raises errors of many types.
            raise CorruptImageError from error
        self._base = base = pe.OPTIONAL_HEADER.ImageBase
        exports = pe.DIRECTORY_ENTRY_EXPORT.symbols if hasattr(pe, "DIRECTORY_ENTRY_EXPORT") else ()
        self._exports = {
            export.name.decode("latin-1"): base + export.address
            for export in exports
            if export.name
        }
        sections = (
            Section(
                base + section.VirtualAddress,
                section.PointerToRawData,
                min(section.SizeOfRawData, section.Misc_VirtualSize),
                section.IMAGE_SCN_MEM_EXECUTE,
            )
            for section in pe.sections
        )
        if len(pe.sections) < pe.FILE_HEADER.NumberOfSections:
            raise CorruptImageError
        cpu = pefile.MACHINE_TYPE.get(pe.FILE_HEADER.Machine, "unknown").rpartition("_")[2]
        super().__init__(data, sections, "x86-64" if cpu == "AMD64" else cpu)

    def find_symbols(self, prefix: str) -> dict[str, int]:
        return {name: address for name, address in self._exports.items() if name.startswith(prefix)}

    def read_pointer(self, slot: int) -> int | None:
        # Pointers in the file include the image base, which by default exceeds any file's size.
        value = self.read_uint64(slot)
        return value if value is not None and self.find_section(value) else None

    @cached_property
    def functions(self) -> list[int]:
        table = self.read(
            self._base + self._unwind_directory.VirtualAddress, self._unwind_directory.Size
        )
        starts = _RUNTIME_FUNCTION.iter_unpack(
            table[: len(table) - len(table) % _RUNTIME_FUNCTION.size]
        )
        return sorted(self._base + start for (start,) in starts)
