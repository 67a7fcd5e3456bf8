"""The data types of tensors, and their tokens in names and in MIOpen's source."""

import re
from collections.abc import Collection
from enum import StrEnum


class DataType(StrEnum):
    """A tensor's element type, spelled as in a find-db key."""

    FP64 = "FP64"
    FP32 = "FP32"
    FP16 = "FP16"
    BF16 = "BF16"
    FP8 = "FP8"
    BF8 = "BF8"
    INT8 = "INT8"
    UINT8 = "UINT8"
    INT32 = "INT32"
    INT64 = "INT64"


# Each type's tokens in names, and its miopenDataType_t enumerators.
_TYPES = {
    DataType.FP32: (("fp32", "f32", "float"), ("miopenFloat",)),
    DataType.FP16: (("fp16", "f16", "half"), ("miopenHalf",)),
    DataType.BF16: (("bf16", "bfp16", "bfloat16", "ushort"), ("miopenBFloat16",)),
    DataType.FP64: (("fp64", "f64", "double"), ("miopenDouble",)),
    DataType.INT8: (("int8", "i8"), ("miopenInt8", "miopenInt8x4")),
    DataType.FP8: (("fp8", "float8"), ("miopenFloat8", "miopenFloat8_fnuz")),
    DataType.BF8: (("bf8", "bfp8", "bfloat8"), ("miopenBFloat8", "miopenBFloat8_fnuz")),
}


def find_first_data_type(name: str) -> DataType | None:
    """Return the first type in `name`. Any later ones are the accumulator's and the output's."""
    for token in re.findall("[a-z]+[0-9]*", name.lower()):
        for data_type, (tokens, _) in _TYPES.items():
            if token in tokens:
                return data_type
    return None


def convert_type_enumerators(enumerators: Collection[str]) -> frozenset[DataType]:
    return frozenset(
        data_type for data_type, (_, names) in _TYPES.items() if set(names) & {*enumerators}
    )


def find_data_types(name: str) -> frozenset[DataType]:
    name_tokens = set(re.findall("[a-z]+[0-9]*", name.lower()))
    return frozenset(
        data_type for data_type, (tokens, _) in _TYPES.items() if name_tokens.intersection(tokens)
    )
