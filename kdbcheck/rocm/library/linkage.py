"""How a MIOpen library compiles its kernels, and which shared libraries it loads to do so."""

import mmap
from pathlib import Path
from typing import NamedTuple

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

# Only a MIOpen that starts clang itself, as Debian's does, has these options in one string.
_CLANG_OPTIONS = b" -cl-kernel-arg-info -cl-denorms-are-zero\0"


class Linkage(NamedTuple):
    """The dynamic section of a library."""

    needed_names: tuple[str, ...] = ()  # DT_NEEDED
    search_directories: tuple[Path, ...] = ()  # DT_RUNPATH and DT_RPATH, with $ORIGIN expanded


def uses_comgr(library: Path) -> bool:
    """Return whether `library` compiles with hipRTC and comgr, or True if it cannot be read."""
    try:
        with (
            library.open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            return data.find(_CLANG_OPTIONS) < 0
    except OSError, ValueError:
        return True


def read_linkage(library: Path) -> Linkage:
    """Read an ELF library's dynamic section. The result is empty for any other file."""
    try:
        with library.open("rb") as file:
            segments = ELFFile(file).iter_segments("PT_DYNAMIC")
            tags = [tag for segment in segments for tag in segment.iter_tags()]  # type: ignore[attr-defined]
    except OSError, ELFError:
        return Linkage()
    search_path = ":".join(getattr(tag, key, "") for tag in tags for key in ("runpath", "rpath"))
    for variable in ("$ORIGIN", "${ORIGIN}"):
        search_path = search_path.replace(variable, str(library.parent))
    return Linkage(
        tuple(tag.needed for tag in tags if hasattr(tag, "needed")),
        tuple(path for path in map(Path, search_path.split(":")) if path.is_absolute()),
    )
