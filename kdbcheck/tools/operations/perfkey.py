"""Parse a text perf-db key, which omits the size of the written tensor, into a convolution."""

import re
from dataclasses import replace

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.operations.findkey import parse_find_key
from kdbcheck.tools.operations.model import (
    Axis,
    Convolution,
    Origin,
    format_shape,
    require_positive,
)

PERF_KEY = re.compile(r"([23](?:x[0-9]{1,10}){20})x([NCDHW]{4,5}c?)x([A-Z0-9]+)x([FBW])(xTF32)?")
_EXAMPLE = "A key looks like 2x8x32x32x1x3x3x1x16x4x1x1x0x1x1x0x1x1x0x0x1xNCHWxFP32xF"


def parse_perf_key(text: str) -> Convolution:
    match = PERF_KEY.fullmatch(text.strip())
    if match is None:
        raise KdbcheckError(f"{text[:200]!r} is not a perf-db key", _EXAMPLE)
    numbers = [int(number) for number in match[1].split("x")]
    dimension_count, read_channels, written_channels, batch = (
        numbers[index] for index in (0, 1, 8, 9)
    )
    bias, groups = numbers[19:]
    # Each triple is (height, width, depth).
    read_sizes, filters, pads, strides, dilations = (
        [numbers[start + index] for index in (2, 0, 1)[-dimension_count:]]
        for start in (2, 5, 10, 13, 16)
    )
    require_positive(stride=min(strides))
    columns = zip(read_sizes, read_sizes, filters, pads, strides, dilations, strict=True)
    axes, is_forward = [Axis(*column) for column in columns], match[4] == "F"
    written_sizes = [
        max(axis.symmetric_output if is_forward else axis.transposed_output, 1) for axis in axes
    ]
    fields = [
        *(
            read_channels,
            *read_sizes,
            format_shape(filters),
            written_channels,
            *written_sizes,
            batch,
        ),
        *(
            format_shape(pads),
            format_shape(strides),
            format_shape(dilations),
            bias,
            match[2],
            match[3],
            f"{match[4]}_g{groups}",
        ),
    ]
    problem = replace(parse_find_key("-".join(map(str, fields))), tf32=bool(match[5]))
    if is_forward or max(strides) == 1:
        return problem
    note = (
        f"A backward perf-db key lacks the input's size; {format_shape(written_sizes)} is the "
        f"least that fits."
    )
    return replace(problem, origin=Origin(notes=(note,)))
