"""Parse oneDNN's descriptions of a problem's sizes, its tensors and a complete primitive."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.operations.model import (
    Axis,
    BatchNorm,
    Convolution,
    DataType,
    Direction,
    Matmul,
    Operation,
    Origin,
    Primitive,
    UnmodelledOperation,
    get_channels_last_layout,
    get_default_layout,
    require_positive,
)

TYPES = {
    "f64": DataType.FP64,
    "f32": DataType.FP32,
    "f16": DataType.FP16,
    "bf16": DataType.BF16,
    "f8_e4m3": DataType.FP8,
    "f8_e5m2": DataType.BF8,
    "s8": DataType.INT8,
    "u8": DataType.UINT8,
    "s32": DataType.INT32,
}
_FIELD = r"(mb|g|[io]c|[ioksdp][dhw])(-?[0-9]{1,10})"
SIZE_DESCRIPTOR = re.compile(rf"((?:{_FIELD}_?)+)(?:eps[0-9.e+-]+_?)?(?:n\S+)?")
_SHAPE = r"[0-9]{1,10}(?:x[0-9]{1,10})+"
MATMUL_DESCRIPTOR = re.compile(rf"({_SHAPE}):({_SHAPE})(?::{_SHAPE})?(?:_?n\S+)?")
# Releases differ in the separator between the role and the type, and in the fields after the tag.
_TENSOR = re.compile(
    r"(?:diff_)?(src_a|src_b|src|wei|bia|dst|data)[_:](\w+):(\w*):\w+:(\w*)(:\S*)?"
)
CHANNELS_LAST_TAGS = ("axb", "acb", "acdb", "acdeb", "nwc", "nhwc", "ndhwc")
_ROLE_ALIASES = {"src_a": "src", "src_b": "wei", "data": "src"}
_EXAMPLE = "A descriptor looks like mb1_ic64oc64_ih56oh56kh3sh1dh0ph1_iw56ow56kw3sw1dw0pw1"


@dataclass(frozen=True)
class Tensor:
    """A tensor's data type and memory format, in oneDNN's notation."""

    type: str
    tag: str  # "any" if the library chose it, in which case it does not describe the caller's data
    strides: str = ""  # logged only when the tensor is not dense
    mask: int | None = None  # the dimensions along which a product's bias varies


def parse_tensors(primitive: Primitive) -> dict[str, Tensor]:
    """Return the tensors of `primitive` by role: src, wei, bia and dst."""
    tensors: dict[str, Tensor] = {}
    for match in filter(None, map(_TENSOR.fullmatch, primitive.tensors.split())):
        role, type_name, properties, tag, suffix = match.groups("")
        if type_name != "undef":
            tag = "any" if "a" in properties or not tag else tag
            strides = "".join(re.findall(rf"^:({_SHAPE})", suffix))
            mask = re.search("_mask([0-9]{1,10})", suffix)
            tensor = Tensor(type_name, tag, strides, int(mask[1]) if mask else None)
            tensors.setdefault(_ROLE_ALIASES.get(role, role), tensor)
    return tensors


def get_bias_type(operation: Convolution | Matmul) -> DataType | None:
    """Return the bias's data type, or None without a bias. Outside oneDNN it is the output's."""
    primitive = operation.origin.primitive
    if primitive and (bias := parse_tensors(primitive).get("bia")):
        return TYPES.get(bias.type)
    return operation.types[-1] if operation.bias else None


def parse_primitive(primitive: Primitive) -> Operation:
    origin = Origin(primitive)
    tensors = parse_tensors(primitive)
    roles = ("src",) if primitive.kind == "batch_normalization" else ("src", "wei", "dst")
    parse = _PARSERS.get(primitive.kind)
    if parse is None or not all(role in tensors and tensors[role].type in TYPES for role in roles):
        return UnmodelledOperation(str(primitive), origin)
    types = tuple(TYPES[tensors[role].type] for role in roles)
    return replace(parse(primitive, tensors, types), origin=origin)


def _parse_direction(primitive: Primitive) -> Direction:
    if primitive.propagation == "backward_weights":
        return Direction.BACKWARD_WEIGHTS
    is_backward = primitive.propagation.startswith("backward")
    return Direction.BACKWARD_DATA if is_backward else Direction.FORWARD


def _parse_descriptor_fields(descriptor: str, *required_names: str) -> dict[str, int]:
    match = SIZE_DESCRIPTOR.fullmatch(descriptor)
    if match is None:
        raise KdbcheckError(f"{descriptor[:200]!r} is not a oneDNN descriptor", _EXAMPLE)
    fields = {"mb": 2} | {name: int(size) for name, size in re.findall(_FIELD, match[1])}
    _require_fields(fields, *required_names)
    return fields


def _require_fields(fields: dict[str, int], *names: str) -> None:
    for name in names:
        if name not in fields:
            raise KdbcheckError(f"the oneDNN descriptor has no {name} field", _EXAMPLE)


def _resolve_axis_letters(fields: dict[str, int]) -> list[str]:
    """Return the field letter of each axis. An omitted axis repeats the previous one."""
    letters = ["d"] if "id" in fields else []
    for letter in "hw":
        letters += [letter] if f"i{letter}" in fields else letters[-1:]
    return letters


def _parse_axis(fields: dict[str, int], letter: str, transposed: bool) -> Axis:
    _require_fields(fields, f"k{letter}")
    axis = Axis(
        input=fields[f"i{letter}"],
        output=fields.get(f"o{letter}", 0),
        filter=fields[f"k{letter}"],
        pad=fields.get(f"p{letter}", 0),
        stride=fields.get(f"s{letter}", 1),
        dilation=fields.get(f"d{letter}", 0) + 1,
    )
    require_positive(stride=axis.stride)
    if f"o{letter}" not in fields:
        return replace(axis, output=axis.transposed_output if transposed else axis.symmetric_output)
    if f"p{letter}" not in fields:
        expanding_axis = axis if transposed else axis.swap_input_output()
        return replace(
            axis, pad=int((expanding_axis.transposed_output - expanding_axis.output) / 2)
        )
    return axis


def _get_layout_name(tensor: Tensor, dimension_count: int) -> str:
    """Return the layout of `tensor`. A blocked tag is library-internal and maps to the default."""
    is_channels_last = tensor.tag in CHANNELS_LAST_TAGS
    return (
        get_channels_last_layout(dimension_count)
        if is_channels_last
        else get_default_layout(dimension_count)
    )


def _parse_convolution(
    primitive: Primitive, tensors: dict[str, Tensor], types: tuple[DataType, ...]
) -> Convolution:
    fields = _parse_descriptor_fields(primitive.descriptor, "ic", "oc")
    transposed = primitive.kind == "deconvolution"
    axes = [_parse_axis(fields, letter, transposed) for letter in _resolve_axis_letters(fields)]
    if not axes:
        _require_fields(fields, "iw")
    if len(axes) == 1:
        axes.insert(0, Axis(1, 1, 1))
    return Convolution(
        batch=fields["mb"],
        in_channels=fields["ic"],
        out_channels=fields["oc"],
        axes=tuple(axes),
        direction=_parse_direction(primitive),
        types=types,
        # Frameworks pass the weights in the data's layout, and let oneDNN reorder them.
        layouts=tuple(_get_layout_name(tensors[role], len(axes)) for role in ("src", "src", "dst")),
        groups=fields.get("g", 1),
        transposed=transposed,
        bias="bia" in tensors,
    )


def _parse_matmul(
    primitive: Primitive, tensors: dict[str, Tensor], types: tuple[DataType, ...]
) -> Matmul:
    match = MATMUL_DESCRIPTOR.fullmatch(primitive.descriptor)
    if match is None:
        raise KdbcheckError(
            f"{primitive.descriptor[:200]!r} is not a matrix product", "Write it as MxK:KxN"
        )
    left, right = (tuple(map(int, shape.split("x"))) for shape in match.groups())
    is_left_column_major, is_right_column_major = (
        _is_column_major(tensors[role].tag) for role in ("src", "wei")
    )
    return Matmul(
        left,
        right,
        types,
        column_major=(is_left_column_major, is_right_column_major),
        bias="bia" in tensors,
    )


def _is_column_major(tag: str) -> bool:
    return tag != "any" and tag.isalpha() and tag.islower() and tag[-2:-1] == max(tag)


def _parse_inner_product(
    primitive: Primitive, tensors: dict[str, Tensor], types: tuple[DataType, ...]
) -> Matmul:
    fields = _parse_descriptor_fields(primitive.descriptor, "ic", "oc")
    inner_size = fields["ic"] * math.prod(
        fields[f"i{letter}"] for letter in _resolve_axis_letters(fields)
    )
    return Matmul(
        left=(fields["mb"], inner_size),
        right=(inner_size, fields["oc"]),
        types=types,
        direction=_parse_direction(primitive),
        column_major=(False, True),
        bias="bia" in tensors,
    )


def _parse_batch_norm(
    primitive: Primitive, tensors: dict[str, Tensor], types: tuple[DataType, ...]
) -> BatchNorm:
    fields = _parse_descriptor_fields(primitive.descriptor, "ic")
    sizes = [fields[f"i{letter}"] for letter in _resolve_axis_letters(fields)]
    sizes = [1] * (2 - len(sizes)) + sizes
    return BatchNorm(
        shape=(fields["mb"], fields["ic"], *sizes),
        types=types,
        layout=_get_layout_name(tensors["src"], len(sizes)),
        direction=_parse_direction(primitive),
        training=primitive.propagation != "forward_inference",
    )


_Parser = Callable[
    [Primitive, dict[str, Tensor], tuple[DataType, ...]], Convolution | Matmul | BatchNorm
]
_PARSERS: dict[str, _Parser] = {
    "convolution": _parse_convolution,
    "deconvolution": _parse_convolution,
    "matmul": _parse_matmul,
    "gemm": _parse_matmul,
    "inner_product": _parse_inner_product,
    "batch_normalization": _parse_batch_norm,
}
