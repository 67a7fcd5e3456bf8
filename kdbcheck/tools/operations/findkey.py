"""MIOpen's identifiers for a convolution: the find-db key and the network config.

Both call the tensor that is read "in". In the backward directions that is the output's gradient, so
the input and output channels, sizes, layouts, types and casts are all swapped.
"""

import re

from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.operations.model import (
    Axis,
    Convolution,
    DataType,
    Direction,
    Origin,
    format_shape,
    get_default_layout,
)

_INT = "[0-9]{1,10}"
_SIZES = f"{_INT}(?:x{_INT}){{1,2}}"
_TYPE = "|".join(kind.value for kind in DataType)
_LAYOUT = "[NCDHW]{4,5}"
_STRIDES = "[0-9]{1,20}(?:-[0-9]{1,20}){3,4}"
_SUFFIX_MARKER = re.compile("_(g|c[iwox]|s[iwo]|det)")
KEY = re.compile(
    rf"(?<![0-9])(?P<read>{_INT}(?:-{_INT}){{2,3}})-(?P<filter>{_SIZES})"
    rf"-(?P<written>{_INT}(?:-{_INT}){{2,3}})-(?P<batch>{_INT})"
    rf"-(?P<pad>{_SIZES})-(?P<stride>{_SIZES})-(?P<dilation>{_SIZES})-(?P<bias>[01])"
    rf"-(?P<layouts>{_LAYOUT}(?:-{_LAYOUT}-{_LAYOUT})?)"
    rf"-(?P<types>(?:{_TYPE})(?:(?:{_TYPE}){{2}})?)-(?P<direction>[FBW])"
    rf"(?P<suffixes>(?:_g(?P<groups>{_INT})"
    rf"|_ci(?P<ci>{_TYPE})|_cw(?P<cw>{_TYPE})|_co(?P<co>{_TYPE})"
    rf"|_si_(?P<si>{_STRIDES})|_sw_(?P<sw>{_STRIDES})|_so_(?P<so>{_STRIDES})"
    r"|(?P<tf32>_cxTF32)|(?P<deterministic>_det))*)",
    re.IGNORECASE | re.ASCII,
)
NETWORK_CONFIG = re.compile(
    rf"(?<![0-9x])((?:{_INT}x){{9}}|(?:{_INT}x){{12}})({_LAYOUT}c?(?:x{_LAYOUT}c?){{0,2}})"
    rf"x((?:{_TYPE})+)(?:x(?:(TF32)x)?((?:c[iwo](?:{_TYPE}))*))?((?:x{_INT}){{7,10}})x([FBW])"
)
_EXAMPLE = "A key looks like 3-224-224-7x7-64-112-112-16-3x3-2x2-1x1-0-NCHW-FP16-F"


def parse_find_key(text: str) -> Convolution:
    match = KEY.fullmatch(text.strip())
    if match is None:
        raise KdbcheckError(f"{text[:200]!r} is not a find-db key", _EXAMPLE)
    markers = _SUFFIX_MARKER.findall(match["suffixes"].lower())
    if len(markers) != len(set(markers)):
        raise KdbcheckError(f"the key {match[0][:200]} repeats a suffix", _EXAMPLE)
    read_sizes, written_sizes = _parse_integers(match["read"]), _parse_integers(match["written"])
    direction = next(
        candidate for candidate in Direction if candidate.letter == match["direction"].upper()
    )
    step = 1 if direction is Direction.FORWARD else -1
    inputs, outputs = (read_sizes, written_sizes)[::step]
    axes, notes = _parse_axes(match, inputs[1:], outputs[1:])
    layouts = [_normalize_layout(name, len(axes)) for name in match["layouts"].split("-")]
    types = [DataType(name) for name in re.findall(_TYPE, match["types"].upper())]
    casts = [DataType(name.upper()) if name else None for name in match.group("ci", "cw", "co")]
    strides = [
        tuple(_parse_integers(field)) if field else None for field in match.group("si", "sw", "so")
    ]
    if any(values and len(values) != len(read_sizes) + 1 for values in strides):
        raise KdbcheckError(
            f"the key {match[0]} has a stride count that differs from its tensors' rank",
            f"Give {len(read_sizes) + 1} strides after each of _si_, _so_ and _sw_",
        )
    return Convolution(
        batch=int(match["batch"]),
        in_channels=inputs[0],
        out_channels=outputs[0],
        axes=axes,
        direction=direction,
        types=tuple((types * 3)[:3][::step]),
        layouts=tuple((layouts * 3)[:3][::step]),
        groups=int(match["groups"] or 1),
        bias=match["bias"] == "1",
        casts=tuple(casts[::step]),
        deterministic=bool(match["deterministic"]),
        tf32=bool(match["tf32"]),
        tensor_strides=tuple(strides[::step]),
        origin=Origin(notes=notes),
    )


def format_find_key(convolution: Convolution) -> str:
    problem = convolution.to_non_transposed()
    axes = problem.axes
    step = 1 if problem.direction is Direction.FORWARD else -1
    inputs = [problem.in_channels, *(axis.input for axis in axes)]
    outputs = [problem.out_channels, *(axis.output for axis in axes)]
    read_sizes, written_sizes = (inputs, outputs)[::step]
    has_default_layout = set(problem.layouts) == {get_default_layout(len(axes))}
    types = problem.types[:1] if len(set(problem.types)) == 1 else problem.types[::step]
    fields = [
        *read_sizes,
        format_shape([axis.filter for axis in axes]),
        *written_sizes,
        problem.batch,
        format_shape([axis.pad for axis in axes]),
        format_shape([axis.stride for axis in axes]),
        format_shape([axis.dilation for axis in axes]),
        int(problem.bias),
        *(problem.layouts[:1] if has_default_layout else problem.layouts[::step]),
        "".join(types),
        problem.direction.letter,
    ]
    suffixes = [f"_g{problem.groups}"] if problem.groups != 1 else []
    for tensor, cast in zip("iwo", problem.casts[::step], strict=True):
        suffixes += [f"_c{tensor}{cast.value}"] if cast else []
    suffixes += ["_cxTF32"] if problem.tf32 else []
    strides = dict(zip("iwo", problem.tensor_strides[::step], strict=True))
    for tensor in "iow":
        if values := strides[tensor]:
            suffixes.append(f"_s{tensor}_{'-'.join(map(str, values))}")
    suffixes += ["_det"] if problem.deterministic else []
    return "-".join(map(str, fields)) + "".join(suffixes)


def convert_network_config(match: re.Match[str]) -> str:
    """Convert a network config to a find-db key.

    A network config has the same fields in another order, joined by `x`.
    """
    sizes, layouts, types, tf32, casts, steps, direction = match.groups("")
    head, (*tail, groups) = sizes.split("x")[:-1], steps.split("x")[1:]
    dimension_count = len(head) // 3 - 1
    fields = [
        *head[: dimension_count + 1],
        "x".join(head[dimension_count + 1 : 2 * dimension_count + 1]),
        *head[2 * dimension_count + 1 :],
        *(
            "x".join(tail[start : start + dimension_count])
            for start in range(0, len(tail), dimension_count)
        ),
        "0",
        *layouts.split("x"),
        types,
        f"{direction}_g{groups}{casts.replace('c', '_c')}{tf32 and '_cxTF32'}",
    ]
    return "-".join(fields)


def _parse_integers(text: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", text)]


def _normalize_layout(name: str, dimension_count: int) -> str:
    # Early 3D keys use NCHW. A fifth letter in 2D is the `c` of a vectorised layout.
    name = name.upper()
    if name == "NCHW":
        return get_default_layout(dimension_count)
    return name if "D" in name or len(name) == 4 else name[:4] + "c"


def _parse_axes(
    match: re.Match[str], inputs: list[int], outputs: list[int]
) -> tuple[tuple[Axis, ...], tuple[str, ...]]:
    filters, pads, strides, dilations = map(
        _parse_integers, match.group("filter", "pad", "stride", "dilation")
    )
    notes: tuple[str, ...] = ()
    if (len(inputs), len(pads)) == (3, 2):
        depth = Axis(inputs[0], outputs[0], filters[0], 0, strides[0], dilations[0])
        pads.insert(0, max(0, (depth.swap_input_output().transposed_output - depth.input + 1) // 2))
        notes = (f"This early 3D key has no depth padding; its sizes give {pads[0]}.",)
    columns = (inputs, outputs, filters, pads, strides, dilations)
    if len({len(column) for column in columns}) != 1:
        raise KdbcheckError(f"the key {match[0]} mixes 2D and 3D fields", _EXAMPLE)
    return tuple(Axis(*row) for row in zip(*columns, strict=True)), notes
