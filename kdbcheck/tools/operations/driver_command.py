"""Generate a MIOpenDriver command, with its flags in the order in which MIOpen logs them."""

import math
from collections.abc import Iterator

from kdbcheck.support.escape import format_shell_command
from kdbcheck.tools.operations import driver_flags
from kdbcheck.tools.operations.driver import CAST_FLAGS, DIRECTION_BITS, LAYOUT_FLAGS, TYPE_SUFFIXES
from kdbcheck.tools.operations.model import (
    BatchNorm,
    Convolution,
    Direction,
    InexpressibleError,
    Matmul,
    Operation,
    Rendering,
    UnmodelledOperation,
    get_default_layout,
)
from kdbcheck.tools.operations.omissions import OutputFormat, describe_omissions
from kdbcheck.tools.operations.onednn import get_bias_type

_SUFFIXES = {kind: suffix for suffix, kind in TYPE_SUFFIXES.items()}
_GEOMETRY = ("fil", "pad", "conv_stride", "dilation")


def render_driver_command(operation: Operation) -> Rendering:
    if isinstance(operation, UnmodelledOperation):
        if operation.origin.primitive or operation.origin.benchdnn_options:
            raise InexpressibleError("it has no MIOpenDriver form here")
        return Rendering(operation.text)
    notes: list[str] = []
    if isinstance(operation, Convolution):
        argv = [get_command_name("conv", operation), *_generate_convolution_flags(operation)]
        notes += _describe_convolution_differences(operation)
    elif isinstance(operation, BatchNorm):
        argv = [_get_batch_norm_command_name(operation), *_generate_batch_norm_flags(operation)]
    else:
        argv = [get_command_name("gemm", operation), *_generate_matmul_flags(operation)]
        notes += _describe_matmul_differences(operation)
    if len(set(operation.types)) > 1:
        notes.append("MIOpenDriver takes one data type; the command has the input's.")
    notes += describe_omissions(operation, OutputFormat.DRIVER)
    argv += operation.origin.driver_flags
    return Rendering(format_shell_command(["MIOpenDriver", *argv]), tuple(notes))


def get_command_name(stem: str, operation: Convolution | Matmul | BatchNorm) -> str:
    data_type = operation.types[0]
    suffix = _SUFFIXES.get(data_type)
    supported_suffixes = {
        "conv": _SUFFIXES.values(),
        "gemm": ("", "fp16"),
        "bnorm": ("", "fp16", "bfp16"),
    }
    if suffix is None or suffix not in supported_suffixes[stem]:
        raise InexpressibleError(f"MIOpenDriver has no {stem} command for {data_type.value}")
    return stem + suffix


def get_geometry(convolution: Convolution) -> dict[str, int]:
    """Return the sizes of `convolution` by long flag name, as MIOpen's other tools also use."""
    letters = "dhw"[-len(convolution.axes) :]
    axes = list(zip(letters, convolution.axes, strict=True))
    values = {"batchsize": convolution.batch, "in_channels": convolution.in_channels}
    values |= {f"in_{letter}": axis.input for letter, axis in axes}
    values["out_channels"] = convolution.out_channels
    for name, field in zip(_GEOMETRY, ("filter", "pad", "stride", "dilation"), strict=True):
        values |= {f"{name}_{letter}": getattr(axis, field) for letter, axis in axes}
    if convolution.transposed:
        output_padding = {letter: axis.output - axis.transposed_output for letter, axis in axes}
        values |= {
            f"trans_output_pad_{letter}": pad for letter, pad in output_padding.items() if pad > 0
        }
    return values


def _generate_convolution_flags(convolution: Convolution) -> Iterator[object]:
    if any(axis.pad < 0 for axis in convolution.axes):
        raise InexpressibleError("MIOpen takes no negative padding")
    for name, value in get_geometry(convolution).items():
        letter = driver_flags.CONVOLUTION[name][0]
        yield from (f"-{letter}" if letter.isalpha() else f"--{name}", value)
    dimension_count = len(convolution.axes)
    if dimension_count == 3:
        yield from ("--spatial_dim", 3)
    for name, layout in zip(LAYOUT_FLAGS, convolution.layouts, strict=True):
        if layout.removesuffix("c") != get_default_layout(dimension_count):
            yield from (f"--{name}", layout.removesuffix("c"))
    for name, cast in zip(CAST_FLAGS, convolution.casts, strict=True):
        if cast:
            yield from (f"--{name}", cast.value.lower())
    if _is_vector_length_missing(convolution):
        yield from ("-Z", 1, "-L", 4)
    if convolution.bias:
        yield from ("-b", 1)
    if convolution.tf32:
        yield from ("--math_type", 0)
    yield from ("-m", "trans" if convolution.transposed else "conv", "-g", convolution.groups)
    yield from ("-F", DIRECTION_BITS[convolution.direction])
    if "-t" not in convolution.origin.driver_flags[::2]:
        yield from ("-t", 1)


def _is_vector_length_missing(convolution: Convolution) -> bool:
    return convolution.layouts[0].endswith("c") and "-L" not in convolution.origin.driver_flags


def _describe_convolution_differences(convolution: Convolution) -> Iterator[str]:
    if convolution.transposed:
        differs = any(axis.output < axis.transposed_output for axis in convolution.axes)
    else:
        differs = any(axis.output != max(axis.symmetric_output, 1) for axis in convolution.axes)
    if differs:
        yield "MIOpenDriver pads both ends alike, so its output size differs from the problem's."
    if _is_vector_length_missing(convolution):
        yield "The vector length of the layout is not recorded; the command has 4."
    if convolution.deterministic:
        yield "The problem asks for deterministic results; a MIOpenDriver command does not."
    if (bias := get_bias_type(convolution)) not in (None, convolution.types[0]) and bias:
        yield f"The bias is {bias.value}; the MIOpenDriver command's has the input's type."


def _describe_matmul_differences(matmul: Matmul) -> Iterator[str]:
    if matmul.bias:
        yield "MIOpenDriver's gemm has no bias; the command leaves it out."
    if matmul.left[:-2] != matmul.right[:-2]:
        yield "MIOpenDriver's gemm does not broadcast; both matrices get the whole batch."


def _get_batch_norm_command_name(norm: BatchNorm) -> str:
    # Despite its name, the `fp32` suffix selects a 16-bit scale: FP32 is then the type of the
    # statistics.
    return get_command_name("bnorm", norm) + "fp32" * norm.narrow_scale


def _generate_batch_norm_flags(norm: BatchNorm) -> Iterator[object]:
    flags = ("-n", "-c", *("-D", "-H", "-W")[5 - len(norm.shape) :])
    for flag, size in zip(flags, norm.shape, strict=True):
        yield from (flag, size)
    is_backward = norm.direction is not Direction.FORWARD
    forward_mode = 1 if norm.training else 2
    yield from (
        "-m",
        int(norm.spatial),
        "--forw",
        0 if is_backward else forward_mode,
        "-b",
        int(is_backward),
    )
    if norm.layout != get_default_layout(len(norm.shape) - 2):
        yield from ("--layout", norm.layout)


def _generate_matmul_flags(matmul: Matmul) -> Iterator[object]:
    if matmul.direction is not Direction.FORWARD:
        raise InexpressibleError("MIOpenDriver's gemm has no backward pass")
    yield from ("-b", math.prod(map(max, matmul.left[:-2], matmul.right[:-2], strict=False)))
    yield from ("-m", matmul.left[-2], "-k", matmul.left[-1], "-n", matmul.right[-1])
    yield from ("-u", int(matmul.column_major[0]), "-v", int(matmul.column_major[1]))
