"""The family of a kernel: its file name without the version, data type and tuning parameters."""

import re

HASHED_FAMILY = "(named by hash)"

# The first token, then the tokens before the first that contains a digit or a wildcard.
_FAMILY = re.compile(r"_*[^_.*?\[]+(?:_[^\d_.*?\[]+(?=[_.]|\Z))*")
_HASH = re.compile(r"[0-9a-f]{32}")


def get_kernel_family(name: str) -> str:
    """Return a file's family: `igemm_fwd` for `igemm_fwd_gtcx3_nhwc_fp16_bx0.s`.

    It depends only on `name`, so that fingerprints are stable when rows are added or removed.
    """
    match = _FAMILY.match(name)
    if match is None:
        return name
    return HASHED_FAMILY if _HASH.fullmatch(match[0]) else match[0]
