"""The flags of MIOpenDriver's commands, with their default values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kdbcheck.support.errors import KdbcheckError

# Long name: (letter, default).
FlagTable = Mapping[str, tuple[str, str]]

CONVOLUTION: FlagTable = {
    "batchsize": ("n", "100"),
    "in_channels": ("c", "3"),
    "in_d": ("!", "32"),
    "in_h": ("H", "32"),
    "in_w": ("W", "32"),
    "out_channels": ("k", "32"),
    "fil_d": ("@", "3"),
    "fil_h": ("y", "3"),
    "fil_w": ("x", "3"),
    "pad_d": ("$", "0"),
    "pad_h": ("p", "0"),
    "pad_w": ("q", "0"),
    "conv_stride_d": ("#", "1"),
    "conv_stride_h": ("u", "1"),
    "conv_stride_w": ("v", "1"),
    "dilation_d": ("^", "1"),
    "dilation_h": ("l", "1"),
    "dilation_w": ("j", "1"),
    "trans_output_pad_d": ("%", "0"),
    "trans_output_pad_h": ("Y", "0"),
    "trans_output_pad_w": ("X", "0"),
    "spatial_dim": ("_", "2"),
    "in_layout": ("I", ""),
    "fil_layout": ("f", ""),
    "out_layout": ("O", ""),
    "in_cast_type": ("U", "-1"),
    "wei_cast_type": ("R", "-1"),
    "out_cast_type": ("T", "-1"),
    "tensor_vect": ("Z", "0"),
    "vector_length": ("L", "1"),
    "mode": ("m", "conv"),
    "pad_mode": ("z", "default"),
    "group_count": ("g", "1"),
    "bias": ("b", "0"),
    "forw": ("F", "0"),
    "time": ("t", ""),  # The library logs 1, which is also the default in generated commands.
}
BATCH_NORM: FlagTable = {
    "batchsize": ("n", "32"),
    "in_channels": ("c", "3"),
    "in_d": ("D", "0"),
    "in_h": ("H", "32"),
    "in_w": ("W", "32"),
    "mode": ("m", "0"),
    "forw": ("F", "0"),
    "back": ("b", "0"),
    "layout": ("L", ""),
}
GEMM: FlagTable = {
    "batch_count": ("b", "1"),
    "a_h": ("m", "256"),
    "a_w": ("k", "256"),
    "b_w": ("n", "256"),
    "transA": ("u", "0"),
    "transB": ("v", "0"),
}


@dataclass(frozen=True)
class DriverFlags:
    """The parsed flags of one command, with the driver's defaults filled in."""

    values: Mapping[str, str]
    others: tuple[str, ...]  # flags that do not define the problem, each followed by its value

    @classmethod
    def parse_argv(cls, table: FlagTable, argv: Sequence[str]) -> DriverFlags:
        names = {f"--{name}": name for name in table}
        names |= {f"-{letter}": name for name, (letter, _) in table.items()}
        values = {name: default for name, (_, default) in table.items()}
        other_flags: list[str] = []
        for flag, value in zip(argv[::2], argv[1::2], strict=True):
            if flag in names:
                values[names[flag]] = value
            else:
                other_flags += [flag, value]
        return cls(values, tuple(other_flags))

    def get_integer(self, name: str) -> int:
        if not re.fullmatch("[0-9]{1,10}", self.values[name]):
            raise self._create_value_error(name, "a whole number")
        return int(self.values[name])

    def get_choice(self, name: str, *choices: str) -> str:
        for choice in choices:
            if choice.lower() == self.values[name].lower():
                return choice
        raise self._create_value_error(name, "one of " + ", ".join(filter(None, choices)))

    def _create_value_error(self, name: str, expected: str) -> KdbcheckError:
        return KdbcheckError(
            f"the driver's --{name} is {self.values[name][:40]!r}", f"Give it {expected}"
        )
