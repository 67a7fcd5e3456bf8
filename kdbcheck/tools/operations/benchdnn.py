"""Parse and generate commands of benchdnn, oneDNN's test driver."""

import re
from collections.abc import Iterator
from dataclasses import replace

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.escape import format_shell_command
from kdbcheck.tools.operations.benchdnn_options import BenchdnnRun, parse_benchdnn_runs
from kdbcheck.tools.operations.model import (
    BatchNorm,
    Convolution,
    Direction,
    InexpressibleError,
    Matmul,
    Operation,
    Origin,
    Primitive,
    Rendering,
    UnmodelledOperation,
    format_shape,
    get_channels_last_layout,
)
from kdbcheck.tools.operations.omissions import (
    REPEATABLE_ATTRIBUTE,
    OutputFormat,
    describe_omissions,
)
from kdbcheck.tools.operations.onednn import (
    MATMUL_DESCRIPTOR,
    TYPES,
    parse_primitive,
    parse_tensors,
)

_DRIVERS = {
    "convolution": "conv",
    "deconvolution": "deconv",
    "gemm": "matmul",
    "matmul": "matmul",
    "inner_product": "ip",
    "batch_normalization": "bnorm",
}
# By propagation kind: the direction without a bias, and with one.
_DIRECTIONS = {
    "forward_training": ("FWD_D", "FWD_B"),
    "forward_inference": ("FWD_I", "FWD_I"),
    "backward_data": ("BWD_D", "BWD_D"),
    "backward_weights": ("BWD_W", "BWD_WB"),
    "backward": ("BWD_DW", "BWD_DW"),
}
_ROLES = ("src", "wei", "dst")
_KINDS = {driver: kind for kind, driver in _DRIVERS.items()}
_ALGORITHMS = {"direct": "direct", "wino": "winograd", "auto": "auto"}
_TYPE_NAMES = {kind: name for name, kind in TYPES.items()}


def render_benchdnn_command(operation: Operation) -> Rendering:
    origin = operation.origin
    if isinstance(operation, UnmodelledOperation):
        if origin.benchdnn_options:
            return Rendering(operation.text)
        raise InexpressibleError("it has no benchdnn form here")
    primitive = origin.primitive or _convert_to_primitive(operation)
    argv = ["benchdnn", f"--{_DRIVERS[primitive.kind]}"]
    argv += _generate_options(primitive, origin.direction_implies_bias)
    attributes = map(REPEATABLE_ATTRIBUTE.fullmatch, primitive.attributes.split())
    argv += (f"--attr-{match[1]}={match[2]}" for match in attributes if match)
    notes = [
        *_describe_differences(operation),
        *describe_omissions(operation, OutputFormat.BENCHDNN),
    ]
    command = format_shell_command([*argv, *origin.benchdnn_options, primitive.descriptor])
    return Rendering(command, tuple(notes))


def _describe_differences(operation: Convolution | Matmul | BatchNorm) -> Iterator[str]:
    if isinstance(operation, BatchNorm) and operation.narrow_scale:
        yield f"oneDNN has an FP32 scale and shift, not {operation.scale_type.value} ones."
    if not isinstance(operation, Convolution) or operation.origin.primitive:
        return
    if any(operation.casts):
        yield "oneDNN has no cast types; the command leaves them out."
    for layout in sorted(
        {layout for layout in operation.layouts if _get_layout_tag(layout) == "any"}
    ):
        yield f"oneDNN has no {layout} layout; the command lets it choose."
    if operation.layouts[1] != operation.layouts[0]:
        yield f"The weights are {operation.layouts[1]}; the command lets oneDNN choose."
    if operation.bias and operation.direction is Direction.BACKWARD_DATA:
        yield "A data gradient has no bias in oneDNN; the command leaves it out."


def _generate_options(primitive: Primitive, implies_bias: bool) -> Iterator[str]:
    tensors = parse_tensors(primitive)
    if primitive.engine:
        yield f"--engine={primitive.engine}"
    if primitive.propagation in _DIRECTIONS:
        yield f"--dir={_DIRECTIONS[primitive.propagation][implies_bias]}"
    if primitive.kind == "batch_normalization":
        yield from (f"--dt={tensors['src'].type}", f"--tag={tensors['src'].tag}")
        yield from (f"--flags={flags}" for flags in re.findall(r"flags:(\w+)", primitive.auxiliary))
        return
    for algorithm in re.findall(r"convolution_(winograd|auto)", primitive.auxiliary):
        yield f"--alg={algorithm.removesuffix('grad')}"
    yield "--dt=" + ":".join(tensors[role].type for role in _ROLES)
    if bias := tensors.get("bia"):
        if not (implies_bias and bias.type == "f32"):
            yield f"--bia-dt={bias.type}"
        if bias.mask is not None and _DRIVERS[primitive.kind] == "matmul":
            yield f"--bia_mask={bias.mask}"
    yield from (f"--{role[0]}tag={tensors[role].tag}" for role in _ROLES)


def _convert_to_primitive(operation: Convolution | Matmul | BatchNorm) -> Primitive:
    """Return the oneDNN primitive that is equivalent to the MIOpen `operation`."""
    if missing := [kind.value for kind in operation.types if kind not in _TYPE_NAMES]:
        raise InexpressibleError(f"oneDNN has no {missing[0]}")
    types = [_TYPE_NAMES[kind] for kind in operation.types]
    is_forward = operation.direction is Direction.FORWARD
    propagation = "forward_training" if is_forward else operation.direction.value
    if isinstance(operation, BatchNorm):
        return _convert_batch_norm(operation, types)
    if isinstance(operation, Matmul):
        kind, propagation = "matmul", "undef"
        row_major_tag = "abcdefghijkl"[: len(operation.left)]
        column_major_tag = row_major_tag[:-2] + row_major_tag[:-3:-1]
        tags = [
            column_major_tag if is_column_major else row_major_tag
            for is_column_major in (*operation.column_major, False)
        ]
        descriptor = f"{format_shape(operation.left)}:{format_shape(operation.right)}"
    else:
        kind = "deconvolution" if operation.transposed else "convolution"
        tags = [_get_layout_tag(operation.layouts[0]), "any", _get_layout_tag(operation.layouts[2])]
        descriptor = format_descriptor(operation)
    has_bias = operation.bias and operation.direction is not Direction.BACKWARD_DATA
    tensors = _format_tensors(types, tags, types[-1] if has_bias else None)
    attributes = []
    if isinstance(operation, Convolution):
        attributes += ["attr-fpmath:tf32"] if operation.tf32 else []
        attributes += ["attr-deterministic:true"] if operation.deterministic else []
    return Primitive("", kind, "", propagation, tensors, " ".join(attributes), "", descriptor)


def _convert_batch_norm(norm: BatchNorm, types: list[str]) -> Primitive:
    if not norm.spatial:
        raise InexpressibleError("oneDNN has no per-activation batch normalisation")
    names = ("mb", "ic", *("id", "ih", "iw")[5 - len(norm.shape) :])
    descriptor = "".join(f"{name}{size}" for name, size in zip(names, norm.shape, strict=True))
    propagation = "forward_training" if norm.training else "forward_inference"
    if norm.direction is not Direction.FORWARD:
        propagation = "backward"
    tensors = _format_tensors(types, [_get_layout_tag(norm.layout)], bias=None)
    flags = "flags:CH" if norm.training else "flags:GCH"
    return Primitive("", "batch_normalization", "", propagation, tensors, "", flags, descriptor)


def _get_layout_tag(layout: str) -> str:
    if layout in (get_channels_last_layout(2), get_channels_last_layout(3)):
        return "axb"
    return "abx" if layout in ("NCHW", "NCDHW") else "any"


def _format_tensors(types: list[str], tags: list[str], bias: str | None) -> str:
    rows = [*zip(_ROLES, types, tags, strict=False), *([("bia", bias, "any")] if bias else [])]
    return " ".join(f"{role}:{type_name}::blocked:{tag}::f0" for role, type_name, tag in rows)


def format_descriptor(convolution: Convolution) -> str:
    groups = f"g{convolution.groups}" if convolution.groups > 1 else ""
    parts = [
        f"{groups}mb{convolution.batch}",
        f"ic{convolution.in_channels}oc{convolution.out_channels}",
    ]
    for x, axis in zip("dhw"[-len(convolution.axes) :], convolution.axes, strict=True):
        parts.append(
            f"i{x}{axis.input}o{x}{axis.output}k{x}{axis.filter}"
            f"s{x}{axis.stride}d{x}{axis.dilation - 1}p{x}{axis.pad}"
        )
    return "_".join(parts)


def parse_benchdnn_problem(text: str) -> Operation:
    """Parse a bare descriptor, or a command that runs one problem."""
    first, *others = parse_benchdnn_command(text)
    if others:
        raise KdbcheckError("the benchdnn command runs several problems", "Give one")
    return first


def parse_benchdnn_command(text: str) -> tuple[Operation, ...]:
    """Parse the operations that a command runs, in order, under benchdnn's defaults."""
    runs, notes = parse_benchdnn_runs(text)
    return tuple(_parse_run(run, notes.copy()) for run in runs)


def _parse_run(run: BenchdnnRun, notes: list[str]) -> Operation:
    """Convert `run` to an operation.

    Options that a primitive represents are consumed. The others are kept unchanged in the origin.
    """
    options = dict(run.options)
    driver = run.driver or ("matmul" if MATMUL_DESCRIPTOR.fullmatch(run.descriptor) else "conv")
    if driver not in _KINDS:
        argv = (f"--{driver}", *_format_options(options), run.descriptor)
        origin = Origin(notes=tuple(notes), benchdnn_options=argv)
        return UnmodelledOperation(format_shell_command(["benchdnn", *argv]), origin)
    is_bare, is_batch_norm = not (run.driver or options), driver == "bnorm"
    if is_bare:
        notes.append("A bare descriptor has no type or direction; it is taken as f32 and forward.")
    propagation, implies_bias = "undef", False
    if driver != "matmul":
        default_direction = "FWD_D" if is_bare or is_batch_norm else "FWD_B"
        propagation, implies_bias = _parse_propagation(options.pop("dir", default_direction))
    bias = "undef" if is_batch_norm else options.pop("bia-dt", "undef")
    if bias == "undef":
        bias = "f32" if implies_bias else ""
    elif implies_bias and _validate_type_name("bia-dt", bias) != "f32":
        notes.append(f"The bias is taken as {bias}, though benchdnn's direction implies f32.")
    if is_batch_norm:
        tags = [options.pop("tag", "abx")]
    else:
        tags = [options.pop(f"{role[0]}tag", "any") for role in _ROLES]
    if invalid_tags := [tag for tag in tags if not re.fullmatch(r"\w+", tag)]:
        raise KdbcheckError(
            f"{invalid_tags[0][:40]!r} is not a memory format", "Use a tag such as axb"
        )
    tensors = _format_tensors(
        _pop_data_types(options), tags, _validate_type_name("bia-dt", bias) if bias else None
    )
    attributes = [name for name in options if REPEATABLE_ATTRIBUTE.match(f"{name}:{options[name]}")]
    primitive = Primitive(
        engine=options.pop("engine", ""),
        kind=_KINDS[driver],
        implementation="",
        propagation=propagation,
        tensors=tensors,
        attributes=" ".join(f"{name}:{options.pop(name)}" for name in attributes),
        auxiliary=_pop_auxiliary_options(driver, options),
        descriptor=run.descriptor
        if driver == "matmul"
        else _apply_batch_option(run.descriptor, options),
    )
    origin = Origin(
        primitive,
        notes=tuple(notes),
        benchdnn_options=_format_options(options),
        direction_implies_bias=implies_bias,
    )
    return replace(parse_primitive(primitive), origin=origin)


def _format_options(options: dict[str, str]) -> tuple[str, ...]:
    return tuple(f"--{name}={value}".removesuffix("=") for name, value in options.items())


def _validate_type_name(option: str, name: str) -> str:
    if name not in TYPES:
        raise KdbcheckError(f"--{option}={name[:40]!r} is not known", f"Use {', '.join(TYPES)}")
    return name


def _pop_data_types(options: dict[str, str]) -> list[str]:
    """Remove and parse `--cfg`, which is the older form without colons, or else `--dt`."""
    option, names = "dt", options.pop("dt", "f32").split(":")
    if "cfg" in options:
        joined = options.pop("cfg").removesuffix("_wino")
        # The earliest form ends in the accumulator's type.
        option, names = "cfg", re.findall(f"{'|'.join(TYPES)}|.+", joined)[:3]
    if len(names) not in (1, 3):
        raise KdbcheckError(f"--{option} has {len(names)} data types", "Give one or three")
    return ([_validate_type_name(option, name) for name in names] * 3)[:3]


def _pop_auxiliary_options(driver: str, options: dict[str, str]) -> str:
    if driver == "bnorm":
        return f"flags:{options.pop('flags')}" if "flags" in options else ""
    name = options.get("alg", "").lower().rpartition("_")[2].removesuffix("grad")
    if name not in _ALGORITHMS or not driver.endswith("conv"):
        return ""
    del options["alg"]
    return f"alg:convolution_{_ALGORITHMS[name]}"


def _apply_batch_option(descriptor: str, options: dict[str, str]) -> str:
    batch = options.pop("mb", "0")
    if not re.fullmatch("[0-9]{1,10}", batch):
        raise KdbcheckError(f"--mb={batch[:40]!r} is not a batch size", "Give a whole number")
    if int(batch) == 0:
        return descriptor
    # The first `n` begins the problem's name.
    updated, replacement_count = re.subn(r"^([^n]*?)mb[0-9]+", rf"\g<1>mb{batch}", descriptor)
    return updated if replacement_count else f"mb{batch}_{descriptor}"


def _parse_propagation(direction: str) -> tuple[str, bool]:
    for propagation, names in _DIRECTIONS.items():
        if direction.upper() in names:
            return propagation, direction.upper() != names[0]
    valid_directions = sorted({name for names in _DIRECTIONS.values() for name in names})
    raise KdbcheckError(
        f"--dir={direction[:40]!r} is not known", f"Use {', '.join(valid_directions)}"
    )
