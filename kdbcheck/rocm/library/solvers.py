"""Find the solvers that are provably absent from a library.

A solver's id is either its class name, which the run-time type information contains, or a literal
with sizes appended, as in `ConvBinWinogradRxSf3x2`. An id of the second kind is absent only if that
literal is.
"""

import mmap
import re
from collections.abc import Iterable
from pathlib import Path

# The types in `miopen::solver`, as the Itanium and Microsoft ABIs mangle them.
_ITANIUM_TYPE = re.compile(rb"N6miopen6solver\w+")
_MICROSOFT_TYPE_SUFFIX = b"@solver@miopen@@"
_SIZE_SUFFIX = re.compile(rb"[0-9]+(?:x[0-9]+)*$")


def find_absent_solvers(library: Path, solvers: Iterable[str]) -> set[str] | None:
    """Return the `solvers` absent from `library`, or None if it is unreadable or names none."""
    try:
        with (
            open(library, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            types = b" ".join({match[0] for match in _ITANIUM_TYPE.finditer(data)})
            if not types and data.find(_MICROSOFT_TYPE_SUFFIX) < 0:
                return None
            return {solver for solver in solvers if not _may_contain_solver(data, types, solver)}
    except OSError, ValueError:
        return None


def _may_contain_solver(data: mmap.mmap, types: bytes, solver: str) -> bool:
    name = solver.partition("<")[0].encode()
    mangled = b"%d%s" % (len(name), name)
    # AMD's library is about a gigabyte, so few names should need a pass over it.
    if mangled in types:
        return True
    if (stem := _SIZE_SUFFIX.sub(b"", name)) != name:
        return stem in types or data.find(stem) >= 0
    # A prefix of a longer name is not a match.
    return bool(re.search(re.escape(name) + rb"(?!\w)", data)) or data.find(mangled) >= 0
