"""Generate the PyTorch statements that create one layer's tensors and run its passes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kdbcheck.tools.operations.model import (
    BatchNorm,
    Convolution,
    DataType,
    Direction,
    InexpressibleError,
    Matmul,
    get_channels_last_layout,
    get_default_layout,
)
from kdbcheck.tools.operations.omissions import OutputFormat, describe_omissions
from kdbcheck.tools.operations.onednn import get_bias_type

ModelledOperation = Convolution | Matmul | BatchNorm

_DTYPES = {
    DataType.FP64: "float64",
    DataType.FP32: "float32",
    DataType.FP16: "float16",
    DataType.BF16: "bfloat16",
}
_MEMORY_FORMATS = {
    get_channels_last_layout(2): "channels_last",
    get_channels_last_layout(3): "channels_last_3d",
}


@dataclass(frozen=True)
class LayerCode:
    """The statements of one layer: those that create its tensors, and those of each pass."""

    setup: tuple[str, ...]
    forward: tuple[str, ...]
    backward: Mapping[Direction, str]


def validate_torch_support(operation: ModelledOperation) -> None:
    if operation.types[0] not in _DTYPES:
        raise InexpressibleError(
            f"PyTorch has no such operation on plain {operation.types[0].value}"
        )
    if isinstance(operation, BatchNorm) and operation.training:
        batch, _, *sizes = operation.shape
        if batch == 1 and (set(sizes) == {1} or not operation.spatial):
            raise InexpressibleError("PyTorch does not normalise a single value")


def describe_torch_differences(operation: ModelledOperation) -> Iterator[str]:
    if len(set(operation.types)) > 1:
        yield "PyTorch takes one data type; the script has the input's."
    yield from describe_omissions(operation, OutputFormat.TORCH)
    if isinstance(operation, BatchNorm):
        if operation.narrow_scale:
            yield "PyTorch gives the statistics the scale's 16-bit type; MIOpen's are FP32."
        return
    if (bias := get_bias_type(operation)) and bias is not operation.types[0]:
        yield f"The bias is {bias.value}; the script's has the input's type."
    if not isinstance(operation, Convolution):
        return
    if len(set(operation.layouts)) > 1:
        yield f"The layouts are {'/'.join(operation.layouts)}; PyTorch picks one for all three."
    if operation.asymmetric:
        yield (
            "The padding is asymmetric. PyTorch pads the tensor itself, so the library gets a "
            "symmetric problem, which may not fail."
        )
    if operation.tf32:
        yield "The script sets MIOPEN_TF32_OVERRIDE=1, which applies to all its FP32 convolutions."
    if any(operation.casts):
        yield "PyTorch has no cast types; the script leaves them out."
    for layout in sorted(
        {*operation.layouts} - {*_MEMORY_FORMATS, *map(get_default_layout, (2, 3))}
    ):
        yield f"PyTorch has no {layout} layout; the script has the default one."


def generate_layer_code(number: int, operations: Sequence[ModelledOperation]) -> LayerCode:
    """Generate the code of one layer. Its tensors are x, w, b and y, suffixed with `number`."""
    first = operations[0]
    x, w, b, y = (f"{letter}{number}" for letter in "xwby")
    bias = b if any(getattr(operation, "bias", False) for operation in operations) else None
    if isinstance(first, Convolution):
        setup, forward = _generate_convolution(first, x, w, bias, y)
    elif isinstance(first, Matmul):
        setup, forward = _generate_matmul(first, x, w, bias, y)
    else:
        setup, forward = _generate_batch_norm(first, x, w, b, y)
    inputs = {
        Direction.BACKWARD_DATA: [x, w, b] if isinstance(first, BatchNorm) else [x],
        Direction.BACKWARD_WEIGHTS: [w, bias] if bias else [w],
    }
    gradient_inputs = {
        direction: names
        for direction, names in inputs.items()
        if direction in {operation.direction for operation in operations}
    }
    setup += [f"{name}.requires_grad_()" for names in gradient_inputs.values() for name in names]
    backward = {
        direction: f"torch.autograd.grad({y}, [{', '.join(names)}], torch.randn_like({y}), "
        "retain_graph=True)"
        for direction, names in gradient_inputs.items()
    }
    return LayerCode(tuple(setup), tuple(forward), backward)


def _generate_tensor(
    name: str, shape: Sequence[int], data_type: DataType, layout: str = ""
) -> list[str]:
    lines = [
        f"{name} = torch.randn({tuple(shape)}, dtype=torch.{_DTYPES[data_type]}, device=device)"
    ]
    if layout in _MEMORY_FORMATS:
        lines.append(f"{name} = {name}.to(memory_format=torch.{_MEMORY_FORMATS[layout]})")
    return lines


def _generate_convolution(
    layer: Convolution, x: str, w: str, bias: str | None, y: str
) -> tuple[list[str], list[str]]:
    axes, data_type = layer.axes, layer.types[0]
    filter_count, filter_channels = (layer.out_channels, layer.in_channels)[
        :: -1 if layer.transposed else 1
    ]
    inputs = [layer.batch, layer.in_channels, *(axis.input for axis in axes)]
    weights = [filter_count, filter_channels // layer.groups, *(axis.filter for axis in axes)]
    outputs = (layer.batch, layer.out_channels, *(axis.output for axis in axes))
    setup = _generate_tensor(x, inputs, data_type, layer.layouts[0]) + _generate_tensor(
        w, weights, data_type, layer.layouts[1]
    )
    setup += _generate_tensor(bias, [layer.out_channels], data_type) if bias else []
    padding = [(axis.pad, axis.end_pad) for axis in layer.to_non_transposed().axes]
    is_symmetric = all(before == after >= 0 for before, after in padding)
    options = {
        "stride": tuple(axis.stride for axis in axes),
        "padding": tuple(axis.pad if is_symmetric else 0 for axis in axes),
        "dilation": tuple(axis.dilation for axis in axes),
        "groups": layer.groups,
    }
    after = []
    if layer.transposed:
        output_padding = [axis.output - axis.transposed_output for axis in axes]
        if is_symmetric:
            options["output_padding"] = tuple(output_padding)
        else:
            crops = [
                (-axis.pad, output_pad - axis.pad)
                for axis, output_pad in zip(axes, output_padding, strict=True)
            ]
            after = [f"{y} = {_format_pad_call(y, crops)}"]
    elif not is_symmetric:
        x = _format_pad_call(x, padding)
    function = f"conv{'_transpose' * layer.transposed}{len(axes)}d"
    arguments = ", ".join(
        [x, w, str(bias), *(f"{name}={value}" for name, value in options.items())]
    )
    call = f"{y} = F.{function}({arguments})"
    lines = [call] if len(call) <= 100 else [f"{y} = F.{function}(", f"    {arguments}", ")"]
    return setup, [*lines, *after, f"assert {y}.shape == {outputs}"]


def _format_pad_call(name: str, padding: Sequence[tuple[int, int]]) -> str:
    return f"F.pad({name}, {tuple(pad for pair in reversed(padding) for pad in pair)})"


def _generate_matmul(
    layer: Matmul, x: str, w: str, bias: str | None, y: str
) -> tuple[list[str], list[str]]:
    setup = []
    for name, shape, is_column_major in zip(
        (x, w), (layer.left, layer.right), layer.column_major, strict=True
    ):
        setup += _generate_tensor(name, shape, layer.types[0])
        setup += [f"{name} = {name}.mT.contiguous().mT"] if is_column_major else []
    if bias is None:
        return setup, [f"{y} = torch.matmul({x}, {w})"]
    setup += _generate_tensor(bias, layer.right[-1:], layer.types[0])
    if len(layer.left) == 2:
        return setup, [f"{y} = torch.addmm({bias}, {x}, {w})"]
    return setup, [f"{y} = torch.matmul({x}, {w}) + {bias}"]


def _generate_batch_norm(
    layer: BatchNorm, x: str, w: str, b: str, y: str
) -> tuple[list[str], list[str]]:
    scale_type = layer.scale_type
    setup = _generate_tensor(x, layer.shape, layer.types[0], layer.layout)
    setup += [] if layer.spatial else [f"{x} = {x}.flatten(1)"]
    setup += [
        f"{w} = torch.ones({x}.shape[1], dtype=torch.{_DTYPES[scale_type]}, device=device)",
        f"{b} = torch.zeros_like({w})",
    ]
    statistics = f"torch.zeros_like({w}), torch.ones_like({w})"
    return setup, [f"{y} = F.batch_norm({x}, {statistics}, {w}, {b}, training={layer.training})"]
