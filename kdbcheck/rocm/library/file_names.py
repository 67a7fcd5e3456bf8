"""Patterns for the names of embedded files, and checks that a text is consistent with a name."""

import re

from kdbcheck.rocm.library.image import Image
from kdbcheck.rocm.library.model import Span

MAX_NAME_LENGTH = 255
NAME_CHARACTERS = rb"[\w.+-]"
SUFFIX_PATTERN = rb"\.(?:s|cl|cpp|hip|h|hpp|inc)\0"
FILE_NAME = re.compile(rb"\w" + NAME_CHARACTERS + b"*" + SUFFIX_PATTERN)

_ASSEMBLY_MARKERS = (b"\n.amdgpu_metadata", b"\n.amdhsa_kernel ", b"\n.macro ", b"\n.include ")
_OPENCL_MARKERS, _HIP_MARKERS = (b"\n__kernel void ",), (b'\nextern "C" __global__ ',)
# The markers of a suffix's language, and those of other languages. A file cannot have the latter
# unless it also has the former.
_MARKERS_BY_SUFFIX = {
    "s": (_ASSEMBLY_MARKERS, _OPENCL_MARKERS + _HIP_MARKERS),
    "cl": (_OPENCL_MARKERS, _ASSEMBLY_MARKERS + _HIP_MARKERS),
    "cpp": (_HIP_MARKERS, _ASSEMBLY_MARKERS + _OPENCL_MARKERS),
    "hip": (_HIP_MARKERS, _ASSEMBLY_MARKERS + _OPENCL_MARKERS),
}


def has_language_mismatch(image: Image, name: str, text: Span) -> bool:
    """Return whether `text` is clearly in another language than the suffix of `name` indicates."""
    own_markers, foreign_markers = _MARKERS_BY_SUFFIX.get(name.rpartition(".")[2], ((), ()))
    return not _has_marker_line(image, text, own_markers) and _has_marker_line(
        image, text, foreign_markers
    )


def is_kernel_source(image: Image, text: Span) -> bool:
    return _has_marker_line(image, text, _ASSEMBLY_MARKERS + _OPENCL_MARKERS + _HIP_MARKERS)


def _has_marker_line(image: Image, text: Span, markers: tuple[bytes, ...]) -> bool:
    start, end = text.offset, text.offset + text.size
    head = b"\n" + image.data[start : min(end, start + MAX_NAME_LENGTH)]
    # Search from the end, since assembly has its metadata after a large amount of code.
    matches = (image.data.rfind(marker, start, end) >= 0 for marker in markers)
    return head.startswith(markers) or any(matches)
