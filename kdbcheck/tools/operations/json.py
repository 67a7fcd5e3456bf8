"""Serialize operations as JSON, as specified by schemas/repro.schema.json."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from kdbcheck.support.text_format import format_sentence
from kdbcheck.tools.operations.benchdnn import render_benchdnn_command
from kdbcheck.tools.operations.driver_command import render_driver_command
from kdbcheck.tools.operations.findkey import format_find_key
from kdbcheck.tools.operations.model import (
    Convolution,
    InexpressibleError,
    Matmul,
    Operation,
    Rendering,
    UnmodelledOperation,
    Workload,
)
from kdbcheck.tools.operations.onednn import get_bias_type
from kdbcheck.tools.operations.text import describe_operation

_TENSORS = ("input", "weights", "output")


def serialize_workload(workload: Workload) -> dict[str, Any]:
    return {
        "schema": 1,
        "operations": [serialize_operation(operation) for operation in workload.operations],
        "ends_in_fault": workload.ends_in_fault,
        "settings": {setting.name: setting.value for setting in workload.settings},
        "notes": list(workload.notes),
    }


def serialize_operation(operation: Operation) -> dict[str, Any]:
    primitive = operation.origin.primitive
    return {
        **_serialize_fields(operation),
        "description": describe_operation(operation),
        **_serialize_command("driver", render_driver_command, operation),
        **_serialize_command("benchdnn", render_benchdnn_command, operation),
        "driver_flags": list(operation.origin.driver_flags),
        "benchdnn_options": list(operation.origin.benchdnn_options),
        "primitive": asdict(primitive) if primitive else None,
        "implementation": primitive.implementation or None if primitive else None,
    }


def _serialize_command(
    name: str, render: Callable[[Operation], Rendering], operation: Operation
) -> dict[str, Any]:
    try:
        rendering = render(operation)
    except InexpressibleError as reason:
        return {name: None, f"{name}_notes": [format_sentence(str(reason))]}
    return {name: rendering.text, f"{name}_notes": list(rendering.notes)}


def _serialize_bias(operation: Convolution | Matmul) -> dict[str, Any]:
    data_type = get_bias_type(operation)
    return {"bias": operation.bias, "bias_type": data_type.value if data_type else None}


def _serialize_fields(operation: Operation) -> dict[str, Any]:
    if isinstance(operation, UnmodelledOperation):
        return {"kind": "other"}
    common = {
        "direction": operation.direction.value,
        "types": {
            name: data_type.value
            for name, data_type in zip(_TENSORS, operation.types, strict=False)
        },
    }
    if isinstance(operation, Convolution):
        return {"kind": "convolution", **common, **_serialize_convolution(operation)}
    if isinstance(operation, Matmul):
        sizes = {"left": list(operation.left), "right": list(operation.right)}
        options = {"column_major": list(operation.column_major), **_serialize_bias(operation)}
        return {"kind": "matmul", **common, **sizes, **options}
    tensor = {"shape": list(operation.shape), "layouts": {"input": operation.layout}}
    mode = {"training": operation.training, "spatial": operation.spatial}
    return {
        "kind": "batch_norm",
        **common,
        **tensor,
        **mode,
        "scale_type": operation.scale_type.value,
    }


def _serialize_convolution(convolution: Convolution) -> dict[str, Any]:
    axes = convolution.axes
    casts = zip(_TENSORS, convolution.casts, strict=True)
    strides = zip(_TENSORS, convolution.tensor_strides, strict=True)
    return {
        "key": format_find_key(convolution),
        "batch": convolution.batch,
        "in_channels": convolution.in_channels,
        "out_channels": convolution.out_channels,
        "input": [axis.input for axis in axes],
        "output": [axis.output for axis in axes],
        "filter": [axis.filter for axis in axes],
        "padding": [axis.pad for axis in axes],
        "end_padding": [axis.end_pad for axis in convolution.to_non_transposed().axes],
        "stride": [axis.stride for axis in axes],
        "dilation": [axis.dilation for axis in axes],
        "groups": convolution.groups,
        "transposed": convolution.transposed,
        **_serialize_bias(convolution),
        "deterministic": convolution.deterministic,
        "tf32": convolution.tf32,
        "tensor_strides": {name: list(values) for name, values in strides if values},
        "layouts": dict(zip(_TENSORS, convolution.layouts, strict=True)),
        "casts": {name: cast.value for name, cast in casts if cast},
    }
