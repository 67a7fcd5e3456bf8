"""Parse the device from a KDB's file name."""

import re
from dataclasses import dataclass

SUFFIXES = (".kdb", ".ukdb", ".kdb.bz2", ".ukdb.bz2")

# A processor is a major version and one digit each for minor version and stepping. No major
# version is below 6, so a leading 1 to 5 starts a two-digit one, and no list is needed to see
# where a hexadecimal count begins.
_NAME = re.compile(
    r"(?P<arch>gfx(?:[6-9]|[1-5][0-9])[0-9a-f]{2}(?:-strict)?)"
    r"(?:_(?:no)?sramecc)?(?P<xnack>_xnack)?"
    r"(?:_(?P<decimal>[0-9]{1,3})|(?P<hexadecimal>[0-9a-f]{2,3}))?"
    r"\.u?kdb(?:\.bz2)?",
    re.IGNORECASE | re.ASCII,
)
_MAX_UNITS_IN_DECIMAL = 64


@dataclass(frozen=True)
class KdbName:
    """The device that a KDB's file name specifies."""

    arch: str
    compute_units: int | None = None  # None in a file for every size of the architecture
    xnack: bool = False  # True in a file for devices that report xnack+

    @property
    def stem(self) -> str:
        """The name that MIOpen looks for, without `.kdb` or `.ukdb`."""
        device = self.arch + ("_xnack" if self.xnack else "")
        if self.compute_units is None:
            return device
        if self.compute_units <= _MAX_UNITS_IN_DECIMAL:
            return f"{device}_{self.compute_units}"
        return f"{device}{self.compute_units:x}"


def parse_kdb_name(file_name: str) -> KdbName | None:
    """Parse `make_file_name`; None if MIOpen would not generate it, as with `pruned.kdb`."""
    match = _NAME.fullmatch(file_name)
    if match is None:
        return None
    units = None
    if match["decimal"]:
        units = int(match["decimal"])
    elif match["hexadecimal"]:
        units = int(match["hexadecimal"], 16)
    return KdbName(match["arch"].lower(), units, xnack=bool(match["xnack"]))
