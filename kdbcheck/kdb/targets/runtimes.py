"""What each ROCm release's runtime can load."""

import functools
import re
from dataclasses import dataclass

NEWEST_KNOWN_CODE_OBJECT = 6


@dataclass(frozen=True)
class Runtime:
    """The kinds of code object that a ROCm runtime loads."""

    newest_code_object: int
    loads_generic_targets: bool


# The first and last major.minor version. Only releases whose loader was read are listed.
_RUNTIMES = (
    ((5, 0), (5, 1), Runtime(4, loads_generic_targets=False)),
    ((5, 2), (6, 1), Runtime(5, loads_generic_targets=False)),
    # It parses the names of generic targets, but counts no device as compatible with them.
    ((6, 2), (6, 2), Runtime(6, loads_generic_targets=False)),
)


@functools.lru_cache(maxsize=256)
def find_runtime(rocm_version: str | None) -> Runtime | None:
    match = re.match(r"(\d+)\.(\d+)", rocm_version or "")
    if match is None:
        return None
    version = (int(match[1]), int(match[2]))
    return next((runtime for first, last, runtime in _RUNTIMES if first <= version <= last), None)
