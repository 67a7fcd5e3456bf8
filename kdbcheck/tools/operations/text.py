"""Parse operations from user input, and format them for display."""

import re

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.operations.benchdnn import parse_benchdnn_command
from kdbcheck.tools.operations.driver import parse_driver_command
from kdbcheck.tools.operations.findkey import format_find_key, parse_find_key
from kdbcheck.tools.operations.model import (
    BatchNorm,
    Convolution,
    Matmul,
    Operation,
    UnmodelledOperation,
    format_shape,
)
from kdbcheck.tools.operations.omissions import describe_tensor_strides
from kdbcheck.tools.operations.perfkey import parse_perf_key

_SYNTAXES = (
    (re.compile(r"benchdnn(?:\.exe)?[\"']?\s"), "benchdnn"),
    (re.compile(r"MIOpenDriver|^[A-Za-z]\w*\s+-[^-]|^(?:conv|bnorm|gemm)\w*\s+--"), "driver"),
    (re.compile(r"^--|^-v\d|^(?:g|mb|ic)\d+_?[a-z]{1,2}\d|^\d+(?:x\d+)+:"), "benchdnn"),
    (re.compile(r"^\d+-\d+-\d+-\d+[-x]"), "key"),
    (re.compile(r"^[23](?:x\d+){12}"), "perf-db key"),
)


def parse_problem(text: str) -> tuple[Operation, ...]:
    """Parse a database key or line, a MIOpenDriver or benchdnn command, or a oneDNN descriptor."""
    text = text.replace("\\\n", " ").strip().strip("`").strip()
    syntax = next((syntax for pattern, syntax in _SYNTAXES if pattern.search(text)), None)
    if syntax == "driver":
        return parse_driver_command(text, logged="[LogCmd" in text)
    if syntax == "benchdnn":
        return parse_benchdnn_command(text)
    if syntax == "key":
        return (parse_find_key(text.partition("=")[0]),)
    if syntax == "perf-db key":
        return (parse_perf_key(text.partition("=")[0]),)
    raise KdbcheckError(
        f"{text[:200]!r} is not a file, a find-db key, a MIOpenDriver command or a oneDNN "
        "descriptor",
        "Check the path, or see `kdbcheck repro --help` for an example of each",
    )


def format_operation_id(operation: Operation) -> str:
    """Return `operation` in its library's notation, for searching a log or a database."""
    if operation.origin.primitive:
        return str(operation.origin.primitive)
    return (
        format_find_key(operation)
        if isinstance(operation, Convolution)
        else describe_operation(operation)
    )


def describe_operation(operation: Operation) -> str:
    if isinstance(operation, UnmodelledOperation):
        return operation.text
    types = "/".join(dict.fromkeys(operation.types))
    direction = operation.direction.value.replace("_", "-")
    if isinstance(operation, Matmul):
        return (
            f"{direction} matmul, {types}, {format_shape(operation.left)} by "
            f"{format_shape(operation.right)}"
        )
    if isinstance(operation, BatchNorm):
        return (
            f"{direction} batch norm, {types} {operation.layout}, input "
            f"{format_shape(operation.shape)}"
        )
    axes = operation.axes
    parts = [
        f"{direction} {'transposed ' * operation.transposed}convolution",
        f"{types} {'/'.join(dict.fromkeys(operation.layouts))}",
        f"input "
        f"{format_shape([operation.batch, operation.in_channels, *(axis.input for axis in axes)])}",
        f"{operation.out_channels} filter{'s' * (operation.out_channels > 1)} of "
        + format_shape([axis.filter for axis in axes]),
    ]
    for name, default in (("pad", 0), ("stride", 1), ("dilation", 1)):
        sizes = [getattr(axis, name) for axis in axes]
        parts += [f"{name} {format_shape(sizes)}"] if set(sizes) != {default} else []
    parts += [f"{operation.groups} groups"] if operation.groups > 1 else []
    parts += ["TF32 math"] if operation.tf32 else []
    return ", ".join([*parts, *describe_tensor_strides(operation)])


def explain_asymmetry(convolution: Convolution) -> str:
    axes = convolution.to_non_transposed().axes
    pads = [axis.pad for axis in axes]
    return (
        f"An output of {format_shape([axis.output for axis in axes])} from an input of "
        f"{format_shape([axis.input for axis in axes])} with a "
        f"{format_shape([axis.filter for axis in axes])} filter "
        f"and {f'{format_shape(pads)} padding' if any(pads) else 'no padding'} means "
        f"asymmetric padding: "
        f"{format_shape(pads)} before the data and "
        f"{format_shape([axis.end_pad for axis in axes])} after it."
    )
