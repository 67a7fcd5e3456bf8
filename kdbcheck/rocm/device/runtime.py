"""The HIP versions against whose headers the simulated device's struct layouts were checked."""

import os
import re

from kdbcheck.support.errors import KdbcheckError

SUPPORTED_MAJOR_VERSIONS = (5, 6, 7)


def detect_major_version(path: str, soname_version: int) -> int | None:
    """Return the major version of the runtime at `path`. Wheels omit it from the file name."""
    if soname_version:
        return soname_version
    if match := re.search(r"\.so\.(\d+)", os.path.basename(os.path.realpath(path))):
        return int(match[1])
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        with open(path, "rb") as file:
            string_table = ELFFile(file).get_section_by_name(".dynstr")
            versions = re.findall(
                rb"\0hip_(\d+)\.\d+(?=\0)", string_table.data() if string_table else b""
            )
    except OSError, ELFError:
        return None
    # A release may add no symbol version, so this is a lower bound.
    return max(SUPPORTED_MAJOR_VERSIONS[0], *map(int, versions)) if versions else None


def check_hip_version(path: str, major: int) -> KdbcheckError | None:
    """Return an error if HIP version `major`, of the runtime at `path`, is not supported."""
    if major in SUPPORTED_MAJOR_VERSIONS:
        return None
    return KdbcheckError(
        f"{path} is HIP {major}, whose structures the simulated device does not know, so this run "
        "proves nothing",
        f"Use a MIOpen for HIP {SUPPORTED_MAJOR_VERSIONS[0]} to {SUPPORTED_MAJOR_VERSIONS[-1]}, or "
        "`kdbcheck scan --library`",
    )
