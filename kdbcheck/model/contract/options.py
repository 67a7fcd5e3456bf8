"""Match a row's compile options to launches."""

import re
from collections.abc import Iterable, Mapping, Sequence

from kdbcheck.model.contract.launch import Launch, Options

Defines = Mapping[str, str]
DEFINE = re.compile(r"(?:-D|-Wa,-defsym,)(\w+)(?:=(.*))?")

# The defines by which a key names its data type. Mixed precision has tensors of two types.
_TYPE_FLAGS = {
    "MIOPEN_USE_FP16": ("miopenHalf",),
    "MIOPEN_USE_FP32": ("miopenFloat",),
    "MIOPEN_USE_FP64": ("miopenDouble",),
    "MIOPEN_USE_BFP16": ("miopenBFloat16",),
    "MIOPEN_USE_FPMIX": ("miopenHalf", "miopenFloat"),
    "MIOPEN_USE_BFPMIX": ("miopenBFloat16", "miopenFloat"),
    "MIOPEN_USE_INT8": ("miopenInt8",),
    "MIOPEN_USE_INT8x4": ("miopenInt8x4",),
    "MIOPEN_USE_INT32": ("miopenInt32",),
    "MIOPEN_USE_FP8": ("miopenFloat8", "miopenFloat8_fnuz"),
    "MIOPEN_USE_BFP8": ("miopenBFloat8", "miopenBFloat8_fnuz"),
}


def normalize_option_token(token: str) -> str:
    """Return `token` as `Options.order` stores it: a define is reduced to its name."""
    match = DEFINE.fullmatch(token)
    return match[1] if match else token


def can_produce_defines(options: Options, defines: Defines) -> bool:
    """Return whether a launch with `options` could build a key with `defines`."""
    present_count = 0
    for define in options.defines:
        value = defines.get(define.name)
        if value is None:
            if define.always:
                return False
        elif define.values is not None and value not in define.values:
            return False
        else:
            present_count += 1
    return not options.complete or present_count >= len(defines)


def select_launches(launches: Sequence[Launch], defines: Defines) -> list[Launch]:
    """Filter `launches` by a row's options, then by its data type.

    A filter that no launch passes is skipped.
    """
    matching = [launch for launch in launches if can_produce_defines(launch.options, defines)]
    matching = matching or list(launches)
    types = get_enabled_data_types(defines)
    typed = [
        launch
        for launch in matching
        if not launch.data_types or types.intersection(launch.data_types)
    ]
    return typed if types and typed else matching


def collect_value_sensitive_defines(launches: Iterable[Launch]) -> set[str]:
    """Return the defines whose values, and not only whose presence, `select_launches` reads."""
    defines = (define for launch in launches for define in launch.options.defines)
    return {define.name for define in defines if define.values is not None}.union(_TYPE_FLAGS)


def get_enabled_data_types(defines: Defines) -> set[str]:
    """Return the miopenDataType_t enumerators that a row's `defines` enable."""
    flags = (flag for flag in _TYPE_FLAGS if defines.get(flag) in ("1", ""))
    return {name for flag in flags for name in _TYPE_FLAGS[flag]}
