"""Report the details of an operation's source that the model and an output format omit.

A detail is reported as omitted by default, so an option that is new to its tool is never lost.
"""

import re
import string
from collections.abc import Iterator
from enum import StrEnum

from kdbcheck.tools.operations.model import BatchNorm, Convolution, Matmul, Primitive
from kdbcheck.tools.operations.onednn import CHANNELS_LAST_TAGS, parse_tensors


class OutputFormat(StrEnum):
    """An output format. Each value is its name in a note."""

    TORCH = "The script"
    DRIVER = "The MIOpenDriver command"
    BENCHDNN = "The benchdnn command"


_ModelledOperation = Convolution | Matmul | BatchNorm
# A log does not contain the values that the other attributes need.
REPEATABLE_ATTRIBUTE = re.compile(r"attr-(scratchpad|fpmath|deterministic|acc-mode|post-ops):(\S+)")
# The script sets these through `torch.backends`, or PyTorch always has them.
_ATTRIBUTES_IN_TORCH = re.compile(r"attr-(?:deterministic:\w+|fpmath:tf32|scratchpad:user)")
_CONVOLUTION_FLAGS_IN_TORCH = ("-S", "--solution", "-s", "--search")
_ROW_MAJOR_TAGS = ("abx", "nc", "ncw", "nchw", "ncdhw", "oi", "oiw", "oihw", "oidhw", "goihw")


def describe_omissions(operation: _ModelledOperation, output: OutputFormat) -> list[str]:
    """Return a note that lists every detail of `operation` that `output` omits, or no note."""
    omitted = [*_iterate_omitted_driver_flags(operation, output)]
    if isinstance(operation, Convolution):
        omitted += (f"the {description}" for description in describe_tensor_strides(operation))
    if primitive := operation.origin.primitive:
        omitted += _iterate_omitted_primitive_fields(primitive, output)
        if output is not OutputFormat.BENCHDNN:
            omitted += [*_iterate_onednn_only_details(operation, primitive, output)]
            omitted += operation.origin.benchdnn_options
    return [f"{output.value} leaves out {', '.join(omitted)}."] if omitted else []


def describe_tensor_strides(convolution: Convolution) -> list[str]:
    """Describe the strides of each tensor that is not packed."""
    named_strides = zip(("input", "weight", "output"), convolution.tensor_strides, strict=True)
    return [
        f"{name} strides {','.join(map(str, strides))}"
        for name, strides in named_strides
        if strides
    ]


def _iterate_omitted_driver_flags(
    operation: _ModelledOperation, output: OutputFormat
) -> Iterator[str]:
    argv = operation.origin.driver_flags if output is not OutputFormat.DRIVER else ()
    as_setting = output is OutputFormat.TORCH and isinstance(operation, Convolution)
    for flag, value in zip(argv[::2], argv[1::2], strict=True):
        # PyTorch can request immediate mode, but not a specific solver.
        is_solver = flag in ("-S", "--solution") and value not in ("0", "-1")
        if is_solver or not (as_setting and flag in _CONVOLUTION_FLAGS_IN_TORCH):
            yield f"{flag} {value}"


def _iterate_omitted_primitive_fields(primitive: Primitive, output: OutputFormat) -> Iterator[str]:
    supported_attributes = {
        OutputFormat.BENCHDNN: REPEATABLE_ATTRIBUTE,
        OutputFormat.TORCH: _ATTRIBUTES_IN_TORCH,
    }.get(output)
    yield from (
        token
        for token in primitive.attributes.split()
        if not (supported_attributes and supported_attributes.fullmatch(token))
    )
    for token in primitive.auxiliary.split():
        if not token.startswith(("alg:", "flags:")) and token != "undef":
            yield token
    for role, tensor in parse_tensors(primitive).items():
        if tensor.strides:
            yield f"the strides {tensor.strides} of {role}"


def _iterate_onednn_only_details(
    operation: _ModelledOperation, primitive: Primitive, output: OutputFormat
) -> Iterator[str]:
    if primitive.engine and (
        output is OutputFormat.DRIVER or not primitive.engine.endswith(("u", ":0"))
    ):
        yield f"the engine {primitive.engine}"
    yield from re.findall(r"alg:\w+_(?:winograd|auto)", primitive.auxiliary)
    yield from re.findall(r"eps[0-9.e+-]+", primitive.descriptor)
    for role, tensor in parse_tensors(primitive).items():
        if role != "bia" and not _is_tag_represented(operation, role, tensor.tag):
            yield f"the layout {tensor.tag} of {role}"
        if isinstance(operation, Matmul) and tensor.mask not in (
            None,
            1 << len(operation.left) - 1,
        ):
            yield f"the bias mask {tensor.mask}"
    if isinstance(operation, BatchNorm):
        flags = "".join(re.findall(r"flags:(\w+)", primitive.auxiliary))
        default_flags = "CH" if operation.training else "GCH"
        if set(flags.replace("S", "CH")) != set(default_flags):
            yield f"the flags {flags or '(none)'} (it runs as with {default_flags})"
        if primitive.propagation == "backward_data":
            yield "the choice to compute the data gradient alone"
    elif primitive.propagation == "forward_inference" and output is OutputFormat.DRIVER:
        yield "the choice of inference over training"


def _is_tag_represented(operation: _ModelledOperation, role: str, tag: str) -> bool:
    """Return whether the layouts of `operation` are equivalent to `tag` for the tensor `role`."""
    is_row_major = tag in _ROW_MAJOR_TAGS or string.ascii_lowercase.startswith(tag)
    if tag == "any":
        return True
    if isinstance(operation, Matmul):
        is_column_major = role != "dst" and string.ascii_lowercase.startswith(
            tag[:-2] + tag[:-3:-1]
        )
        return is_row_major or (is_column_major and operation.column_major[role == "wei"])
    if isinstance(operation, BatchNorm):
        layout = operation.layout
    else:
        layout = operation.layouts[("src", "wei", "dst").index(role)]
    return tag in CHANNELS_LAST_TAGS if layout.endswith("C") else is_row_major
