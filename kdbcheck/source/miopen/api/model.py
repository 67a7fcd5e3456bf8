"""Values and events shared by the models of the launch APIs."""

from dataclasses import dataclass
from typing import NamedTuple

from tree_sitter import Node

from kdbcheck.source.cpp.frontend.unit import Unit
from kdbcheck.source.cpp.interpreter.builtin_types import MODELLED_TYPES
from kdbcheck.source.cpp.symbolic.types import BFLOAT16, SIZE, Type, make_library_type
from kdbcheck.source.cpp.symbolic.values import FALSE, Const, Symbolic, Value

KERNEL = make_library_type("Kernel")
ARGUMENT = make_library_type("OpKernelArg")
FILLER = Type("array", "filler")  # `OpKernelArg(0, bytes)`
DIMENSIONS = make_library_type("vector", SIZE)
MODELLED_TYPES.update({"Kernel": KERNEL, "KernelInvoke": KERNEL, "OpKernelArg": ARGUMENT})
MODELLED_TYPES["bfloat16"] = BFLOAT16


@dataclass(frozen=True, eq=False)
class KernelIdentity:
    """The strings under which a kernel is compiled and looked up, and its workgroup."""

    file: Value
    name: Value
    options: Value
    work_group: Value = Const(DIMENSIONS, None)  # noqa: RUF009  # by dimension


@dataclass(frozen=True, eq=False)
class CacheEntry:
    """A kernel from the handle's cache. Its identity is in the code that stored it."""

    algorithm: Value
    index: Value
    missed: Value  # the condition for a cache miss


class KernelHandle(Symbolic):
    """A kernel as a value in host code."""

    __slots__ = ("cooperative", "origin", "work_group")

    def __init__(
        self,
        origin: KernelIdentity | CacheEntry,
        cooperative: Value = FALSE,
        workgroup: Value | None = None,
    ) -> None:
        """Initialize. `workgroup` is set if the code overrides that of the kernel's identity."""
        super().__init__(KERNEL, may_launch=True)
        self.origin = origin
        self.cooperative = cooperative
        self.work_group = workgroup


class PassedArgument(NamedTuple):
    """One argument. Nothing converts it, so its static type alone decides its size."""

    type: Type
    name: str | None


@dataclass(frozen=True)
class KernelCall:
    """The event of launching a kernel."""

    unit: Unit
    node: Node
    condition: Value
    kernel: Value
    arguments: Value  # a sequence of `ARGUMENT`
    is_vector: bool


@dataclass(frozen=True)
class KernelAdded:
    """The event of storing a kernel in the handle's cache."""

    condition: Value
    algorithm: Value
    index: Value
    identity: KernelIdentity
