"""The events that a log line can report."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from kdbcheck.tools.operations.model import EnvironmentSetting, Operation, Primitive


@dataclass(frozen=True)
class VersionEvent:
    """The version of "MIOpen", "HIP", "oneDNN" or the "driver", or the name of the "device"."""

    subject: str
    value: str


@dataclass(frozen=True)
class ProblemEvent:
    """The start of a problem."""

    operations: tuple[Operation, ...]  # a driver command may run several directions
    identities: tuple[str, ...]
    from_key: bool = False  # a key does not show that a convolution is transposed
    has_tensor_strides: bool = False  # whether the line would state strides that are not packed


class SolverRole(Enum):
    """The stage that a solver reached in a search."""

    CONSIDERED = "found applicable"
    RUNNING = "being timed"
    TIMED = "timed to the end"
    CHOSEN = "chosen"


@dataclass(frozen=True)
class SolverEvent:
    """A log line that names a solver."""

    name: str
    role: SolverRole
    kernels: tuple[str, ...] = ()


class KernelState(Enum):
    """The last stage that a kernel is known to have reached."""

    PREPARED = "prepared; the log does not show its launch"
    LAUNCHED = "launched"
    FINISHED = "ran to its end"
    FAULTED = "named by the runtime"


@dataclass(frozen=True)
class KernelEvent:
    """A kernel was prepared, launched or timed."""

    name: str
    state: KernelState


class RowKey(NamedTuple):
    """The key by which MIOpen looks up a binary."""

    kernel_file: str  # without the `.o` suffix
    options: str


class LoadOutcome(Enum):
    """The result of a cache lookup."""

    ASKED = "asked of the cache, with no answer in the log"
    CACHED = "loaded from the kernel cache"
    COMPILED = "not in the cache, so compiled in this run"


@dataclass(frozen=True)
class LoadEvent:
    """A cache lookup of a binary."""

    key: RowKey
    outcome: LoadOutcome
    saved: bool = False  # its compilation has finished


@dataclass(frozen=True)
class DatabaseEvent:
    """A database was opened."""

    system: bool
    path: str  # empty when there is no such file


@dataclass(frozen=True)
class SearchEvent:
    """The start of a search for a problem's best solver or, in tuning, a solver's parameters."""

    tuning: bool


class Milestone(Enum):
    """A line that only indicates the start or progress of a run."""

    STARTED = "started"
    WENT_ON = "went on"
    PROGRESS = "the program around MIOpen reports progress"


class PrimitiveStage(Enum):
    """The stage that a oneDNN primitive reached."""

    DISPATCHED = "dispatched"
    CREATED = "created"
    EXECUTED = "executed"


@dataclass(frozen=True)
class PrimitiveStep:
    """A oneDNN primitive reached a stage."""

    stage: PrimitiveStage
    primitive: Primitive
    operation: Operation


Event = (
    VersionEvent
    | ProblemEvent
    | SolverEvent
    | KernelEvent
    | LoadEvent
    | DatabaseEvent
    | PrimitiveStep
    | EnvironmentSetting
    | SearchEvent
    | Milestone
)
