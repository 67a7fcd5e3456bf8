"""Parse a MIOpenDriver command."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.escape import format_shell_command
from kdbcheck.tools.operations import driver_flags
from kdbcheck.tools.operations.driver_flags import DriverFlags
from kdbcheck.tools.operations.model import (
    Axis,
    BatchNorm,
    Convolution,
    DataType,
    Direction,
    Matmul,
    Operation,
    Origin,
    UnmodelledOperation,
    get_default_layout,
    require_positive,
)

TYPE_SUFFIXES = {
    "": DataType.FP32,
    "fp16": DataType.FP16,
    "bfp16": DataType.BF16,
    "int8": DataType.INT8,
    "fp8": DataType.FP8,
    "bfp8": DataType.BF8,
}
DIRECTION_BITS = {Direction.FORWARD: 1, Direction.BACKWARD_DATA: 2, Direction.BACKWARD_WEIGHTS: 4}
LAYOUT_FLAGS = ("in_layout", "fil_layout", "out_layout")
CAST_FLAGS = ("in_cast_type", "wei_cast_type", "out_cast_type")
_TF32_FLAGS = frozenset({("-M", "0"), ("--math_type", "0")})

# The command ends where the flags do, so a redirection or a closing quote may follow it.
ARGUMENTS = r"[A-Za-z]\w*(?:[ \t]+(?:--\w+|-[^\s-])[ \t]+[\w.,:/+<-]+(?:(?<=\d)>)?)+"
_LINE = re.compile(rf"(?:.*?MIOpenDriver(?:\.exe)?[\"':]?\s+)?({ARGUMENTS})(.*)", re.DOTALL)
_COMMAND = re.compile("(conv|bnorm|gemm)(b?fp16|int8|b?fp8|)(fp32)?")
_OLD_BNORM_NOTE = (
    "A bnorm command that ends in fp32 has a 16-bit scale and shift. In the drivers of ROCm 6.3 "
    "and earlier it has FP32 ones."
)
_EXAMPLE = "A command looks like MIOpenDriver convfp16 -n 16 -c 3 -H 224 -W 224 -k 64 -F 1"


def parse_driver_command(text: str, *, logged: bool = False) -> tuple[Operation, ...]:
    """Return the operations that the command `text` runs.

    `logged` indicates that the library printed the command.
    """
    match = _LINE.fullmatch(text.strip())
    if match is None:
        raise KdbcheckError(f"{text[:200]!r} is not a MIOpenDriver command", _EXAMPLE)
    if re.match(r"\s+[\w-]", match[2]) and not re.match(r"\s+\d>", match[2]):
        raise KdbcheckError(
            f"the driver command cannot be read from {match[2].strip()[:40]!r} on",
            "Give each flag one value",
        )
    command, *argv = match[1].split()
    command_match = _COMMAND.fullmatch(command)
    if command_match is None or (
        command_match[3] and (command_match[1] != "bnorm" or "16" not in command_match[2])
    ):
        return (UnmodelledOperation(format_shell_command(["MIOpenDriver", command, *argv])),)
    data_type = TYPE_SUFFIXES[command_match[2]]
    if command_match[1] == "bnorm":
        return _parse_batch_norms(
            DriverFlags.parse_argv(driver_flags.BATCH_NORM, argv), data_type, bool(command_match[3])
        )
    if command_match[1] == "gemm":
        return (_parse_matmul(DriverFlags.parse_argv(driver_flags.GEMM, argv), data_type),)
    return _parse_convolutions(
        DriverFlags.parse_argv(driver_flags.CONVOLUTION, argv), data_type, logged
    )


def _parse_convolutions(
    flags: DriverFlags, data_type: DataType, logged: bool
) -> tuple[Convolution, ...]:
    transposed = flags.get_choice("mode", "conv", "trans") == "trans"
    groups = max(flags.get_integer("group_count"), 1)
    axes = _parse_axes(flags, transposed)
    vectorised = flags.get_integer("vector_length") > 1
    casts = [
        flags.get_choice(name, "-1", "FP32", "FP16", "BF16", "FP8", "BF8") for name in CAST_FLAGS
    ]
    notes = ["The log omits a transposed convolution's output padding; it is taken as 0."]
    pairs = list(zip(flags.others[::2], flags.others[1::2], strict=True))
    tf32 = data_type is DataType.FP32 and not _TF32_FLAGS.isdisjoint(pairs)
    other_flags = (token for pair in pairs if not (tf32 and pair in _TF32_FLAGS) for token in pair)
    forward = Convolution(
        batch=flags.get_integer("batchsize"),
        in_channels=flags.get_integer("in_channels"),
        # The library logs the channel count of one group here, but the driver expects the total.
        out_channels=flags.get_integer("out_channels") * (groups if logged and transposed else 1),
        axes=axes,
        direction=Direction.FORWARD,
        types=(data_type,) * 3,
        layouts=tuple(
            _parse_layout(flags, name, len(axes)) + "c" * vectorised for name in LAYOUT_FLAGS
        ),
        groups=groups,
        transposed=transposed,
        bias=flags.get_integer("bias") != 0,
        casts=tuple(None if cast == "-1" else DataType(cast) for cast in casts),
        tf32=tf32,
        origin=Origin(
            driver_flags=(*other_flags, *_iterate_unmodelled_flags(flags, vectorised)),
            notes=tuple(notes) if logged and transposed else (),
        ),
    )
    bits = int(flags.get_choice("forw", *"01234567")) or 7
    return tuple(
        replace(forward, direction=direction)
        for direction, bit in DIRECTION_BITS.items()
        if bits & bit
    )


def _iterate_unmodelled_flags(flags: DriverFlags, vectorised: bool) -> Iterator[str]:
    """Yield the parsed flags that a command generated from the model would omit."""
    if vectorised or flags.get_integer("tensor_vect"):
        yield from ("-Z", flags.values["tensor_vect"])
    if vectorised:
        yield from ("-L", flags.values["vector_length"])
    if flags.values["time"] not in ("", "1"):
        yield from ("-t", flags.values["time"])


def _parse_axes(flags: DriverFlags, transposed: bool) -> tuple[Axis, ...]:
    letters = "dhw"[-int(flags.get_choice("spatial_dim", "2", "3")) :]
    axes = []
    for letter in letters:
        size, *parameters = (
            flags.get_integer(f"{name}_{letter}")
            for name in ("in", "fil", "pad", "conv_stride", "dilation")
        )
        axes.append(Axis(size, 0, *parameters))
        require_positive(stride=axes[-1].stride)
    if transposed:
        return tuple(
            replace(
                axis,
                output=axis.transposed_output + flags.get_integer(f"trans_output_pad_{letter}"),
            )
            for axis, letter in zip(axes, letters, strict=True)
        )
    mode = flags.get_choice("pad_mode", "default", "same", "valid")
    is_undilated = all(axis.dilation == 1 for axis in axes) or all(
        axis.filter == 1 for axis in axes
    )
    if is_undilated and mode != "default":
        axes = [
            replace(axis, pad=_compute_same_padding(axis) if mode == "same" else 0) for axis in axes
        ]
    # If the filter is larger than the padded input, MIOpen uses an output size of 1.
    return tuple(replace(axis, output=max(axis.symmetric_output, 1)) for axis in axes)


def _compute_same_padding(axis: Axis) -> int:
    return max(axis.filter - (axis.input % axis.stride or axis.stride), 0) // 2


def _parse_layout(flags: DriverFlags, name: str, dimension_count: int) -> str:
    supported_layouts = (
        ("NCDHW", "NDHWC") if dimension_count == 3 else ("NCHW", "NHWC", "CHWN", "NCHWc", "CHWNc")
    )
    return flags.get_choice(name, "", *supported_layouts) or get_default_layout(dimension_count)


def _parse_batch_norms(
    flags: DriverFlags, data_type: DataType, narrow_scale: bool
) -> tuple[BatchNorm, ...]:
    batch, channels, depth, *plane = (
        flags.get_integer(name) for name in ("batchsize", "in_channels", "in_d", "in_h", "in_w")
    )
    sizes = [depth, *plane] if depth else plane
    forward, backward = flags.get_choice("forw", *"012"), flags.get_choice("back", *"01") == "1"
    directions = [Direction.FORWARD] if forward != "0" or not backward else []
    return tuple(
        BatchNorm(
            shape=(batch, channels, *sizes),
            types=(data_type,),
            layout=_parse_layout(flags, "layout", len(sizes)),
            direction=direction,
            training=forward != "2",
            spatial=flags.get_choice("mode", *"01") == "1",
            narrow_scale=narrow_scale,
            origin=Origin(driver_flags=flags.others, notes=(_OLD_BNORM_NOTE,) * narrow_scale),
        )
        for direction in directions + [Direction.BACKWARD_DATA] * backward
    )


def _parse_matmul(flags: DriverFlags, data_type: DataType) -> Matmul:
    batch_count, row_count, inner_size, column_count = (
        flags.get_integer(name) for name in ("batch_count", "a_h", "a_w", "b_w")
    )
    batch = () if batch_count == 1 else (batch_count,)
    return Matmul(
        left=(*batch, row_count, inner_size),
        right=(*batch, inner_size, column_count),
        types=(data_type,) * 3,
        column_major=(flags.get_integer("transA") != 0, flags.get_integer("transB") != 0),
        origin=Origin(driver_flags=flags.others),
    )
