"""The operations that a log can name, described in terms of their forward pass."""

from dataclasses import dataclass, field, replace
from enum import StrEnum

from kdbcheck.model.data_types import DataType as DataType
from kdbcheck.support.errors import KdbcheckError


class Direction(StrEnum):
    """The pass that an operation belongs to."""

    FORWARD = "forward"
    BACKWARD_DATA = "backward_data"
    BACKWARD_WEIGHTS = "backward_weights"

    @property
    def letter(self) -> str:
        return {"forward": "F", "backward_data": "B", "backward_weights": "W"}[self.value]


class InexpressibleError(Exception):
    """An output format cannot express an operation. The message states the reason."""


@dataclass(frozen=True)
class Primitive:
    """The fields of one line of oneDNN's verbose output."""

    engine: str
    kind: str
    implementation: str
    propagation: str
    tensors: str
    attributes: str
    auxiliary: str
    descriptor: str

    def __str__(self) -> str:
        parts = (self.kind, self.propagation, self.descriptor)
        return " ".join(part for part in parts if part not in ("", "undef"))


@dataclass(frozen=True)
class Origin:
    """Details specific to an operation's source library, which comparisons ignore."""

    primitive: Primitive | None = None
    driver_flags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # the assumptions made while parsing it
    benchdnn_options: tuple[str, ...] = ()  # the options that `primitive` does not represent
    # Whether FWD_B or BWD_WB specified the bias, which is the only form that older benchdnn
    # supports.
    direction_implies_bias: bool = False


@dataclass(frozen=True)
class Axis:
    """One spatial dimension. A `dilation` of 1 means no dilation."""

    input: int
    output: int
    filter: int
    pad: int = 0
    stride: int = 1
    dilation: int = 1

    @property
    def reach(self) -> int:
        return (self.filter - 1) * self.dilation + 1

    @property
    def symmetric_output(self) -> int:
        """The output size of a non-transposed convolution with equal padding at both ends."""
        return (self.input + 2 * self.pad - self.reach) // self.stride + 1

    @property
    def end_pad(self) -> int:
        """The padding after the last element that produces this output size."""
        if self.output == self.symmetric_output:
            return self.pad
        return (self.output - 1) * self.stride + self.reach - self.input - self.pad

    @property
    def transposed_output(self) -> int:
        """The output of a transposed convolution with no output padding."""
        return (self.input - 1) * self.stride + self.reach - 2 * self.pad

    def swap_input_output(self) -> Axis:
        return replace(self, input=self.output, output=self.input)


def get_default_layout(dimension_count: int) -> str:
    return "NCDHW" if dimension_count == 3 else "NCHW"


def get_channels_last_layout(dimension_count: int) -> str:
    return "NDHWC" if dimension_count == 3 else "NHWC"


@dataclass(frozen=True)
class Convolution:
    """A convolution. Triples are (input, weights, output); channel counts include all groups."""

    batch: int
    in_channels: int
    out_channels: int
    axes: tuple[Axis, ...]
    direction: Direction
    types: tuple[DataType, ...]
    layouts: tuple[str, ...]
    groups: int = 1
    transposed: bool = False
    bias: bool = False
    casts: tuple[DataType | None, ...] = (None, None, None)
    deterministic: bool = False
    tf32: bool = False  # whether FP32 tensors are multiplied in TF32
    # In elements, in the dimension order N, C, (D,) H, W. None for a packed tensor.
    tensor_strides: tuple[tuple[int, ...] | None, ...] = (None, None, None)
    origin: Origin = field(default=Origin(), compare=False)

    def __post_init__(self) -> None:
        require_positive(
            batch_size=self.batch,
            input_channel_count=self.in_channels,
            output_channel_count=self.out_channels,
            group_count=self.groups,
        )
        for axis in self.axes:
            require_positive(
                input_size=axis.input,
                filter_size=axis.filter,
                stride=axis.stride,
                dilation=axis.dilation,
                output_size=axis.output,
            )
        if self.in_channels % self.groups or self.out_channels % self.groups:
            raise KdbcheckError(
                f"{self.groups} groups do not divide {self.in_channels} input and "
                f"{self.out_channels} output channels",
                "Check the group count",
            )

    def to_non_transposed(self) -> Convolution:
        """Return the convolution that MIOpen runs for a transposed one: input and output swap."""
        if not self.transposed:
            return self
        swapped = {
            Direction.FORWARD: Direction.BACKWARD_DATA,
            Direction.BACKWARD_DATA: Direction.FORWARD,
        }
        return replace(
            self,
            in_channels=self.out_channels,
            out_channels=self.in_channels,
            axes=tuple(axis.swap_input_output() for axis in self.axes),
            direction=swapped.get(self.direction, self.direction),
            types=self.types[::-1],
            layouts=self.layouts[::-1],
            casts=self.casts[::-1],
            tensor_strides=self.tensor_strides[::-1],
            transposed=False,
        )

    @property
    def asymmetric(self) -> bool:
        return any(axis.end_pad != axis.pad for axis in self.to_non_transposed().axes)


@dataclass(frozen=True)
class Matmul:
    """A matrix product. Any dimensions before the last two are batch dimensions."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    types: tuple[DataType, ...]
    direction: Direction = Direction.FORWARD
    column_major: tuple[bool, bool] = (False, False)
    bias: bool = False
    origin: Origin = field(default=Origin(), compare=False)

    def __post_init__(self) -> None:
        require_positive(matrix_size=min(self.left + self.right))
        batches = zip(self.left[:-2], self.right[:-2], strict=False)
        if (
            not len(self.left) == len(self.right) >= 2
            or self.left[-1] != self.right[-2]
            or any(a != b and 1 not in (a, b) for a, b in batches)
        ):
            raise KdbcheckError(
                f"a {format_shape(self.left)} matrix cannot be multiplied by a "
                f"{format_shape(self.right)} one",
                "Write a product as MxK:KxN",
            )


@dataclass(frozen=True)
class BatchNorm:
    """A batch normalisation."""

    shape: tuple[int, ...]  # batch, channels, then two or three spatial sizes
    types: tuple[DataType, ...]  # of the data alone
    layout: str
    direction: Direction
    training: bool = True
    spatial: bool = True  # one mean for each channel, rather than for each activation
    narrow_scale: bool = False  # whether 16-bit data has a scale and shift of its own type
    origin: Origin = field(default=Origin(), compare=False)

    def __post_init__(self) -> None:
        require_positive(tensor_size=min(self.shape))

    @property
    def scale_type(self) -> DataType:
        uses_data_type = self.narrow_scale or self.types[0] is DataType.FP64
        return self.types[0] if uses_data_type else DataType.FP32


@dataclass(frozen=True)
class UnmodelledOperation:
    """An operation that is known only by its library's textual description."""

    text: str
    origin: Origin = field(default=Origin(), compare=False)


Operation = Convolution | Matmul | BatchNorm | UnmodelledOperation


@dataclass(frozen=True)
class EnvironmentSetting:
    """A flag under `torch.backends`, or an environment variable, that a log shows to be set."""

    name: str
    value: bool | str


@dataclass(frozen=True)
class Workload:
    """Operations to run again, with the settings that they ran under."""

    operations: tuple[Operation, ...]  # in the order in which they ran
    settings: tuple[EnvironmentSetting, ...] = ()
    ends_in_fault: bool = False  # whether the last operation is the one that failed
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rendering:
    """Text in an output format, with notes on what that format omits or changes."""

    text: str
    notes: tuple[str, ...] = ()


def format_shape(sizes: tuple[int, ...] | list[int]) -> str:
    """Format `sizes` as `3x3`."""
    return "x".join(map(str, sizes))


def require_positive(**sizes: int) -> None:
    for name, size in sizes.items():
        if size < 1:
            raise KdbcheckError(
                f"the {name.replace('_', ' ')} is {size}, and must be at least 1",
                "Check the problem's sizes",
            )
