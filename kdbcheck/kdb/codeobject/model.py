"""The target, kernels and resources that a compiled binary declares."""

from dataclasses import dataclass
from enum import StrEnum

from kdbcheck.model.signature import Signature


class CodeObjectError(Exception):
    """The bytes are not an AMDGPU code object, are corrupt, or exceed a limit."""


class Feature(StrEnum):
    """The setting of xnack or sramecc that code was built for."""

    UNSUPPORTED = "unsupported"
    ANY = "any"
    OFF = "off"
    ON = "on"


@dataclass(frozen=True, slots=True)
class Target:
    """The device that a code object was built for.

    Before code object v4 a feature is one bit, so it reads as ON or OFF even for a
    processor that lacks the feature. In v2, sramecc is not recorded and reads as ANY.
    """

    processor: str | None  # "gfx942" or "gfx9-generic"; None when it is newer than our table
    xnack: Feature
    sramecc: Feature
    machine: int  # the ELF header's number for the processor
    generic_version: int = 0

    def __str__(self) -> str:
        """Return the target id, such as gfx90a:sramecc+:xnack-."""
        signs = {Feature.ON: "+", Feature.OFF: "-"}
        features = (("sramecc", self.sramecc), ("xnack", self.xnack))
        name = self.processor or f"unknown-{self.machine:#x}"
        return name + "".join(f":{key}{signs[value]}" for key, value in features if value in signs)


@dataclass(frozen=True, slots=True)
class Resources:
    """The device resources that a kernel requires. A field is None if the metadata omits it."""

    wavefront_size: int | None = None
    lds_bytes: int | None = None
    scratch_bytes: int | None = None  # for each work-item
    sgprs: int | None = None
    vgprs: int | None = None
    agprs: int | None = None
    max_workgroup_size: int | None = None
    kernarg_bytes: int | None = None  # the entire segment, including the hidden arguments
    dynamic_stack: bool | None = None
    required_workgroup_size: tuple[int, ...] | None = None


@dataclass(frozen=True, slots=True)
class Kernel:
    """A compiled kernel, as its metadata describes it."""

    name: str
    signature: Signature | None  # None when the metadata does not list its arguments
    resources: Resources = Resources()


@dataclass(frozen=True, slots=True)
class CodeObject:
    """One AMDGPU ELF file."""

    version: int  # 2 to 6, or later
    target: Target
    kernels: tuple[Kernel, ...] | None  # None when it has no metadata, which is not "no kernels"
    bundle_id: str | None = None  # its entry's id, when it came out of an offload bundle
    linked: bool = True  # False for the output of `clang -c`


@dataclass(frozen=True, slots=True)
class Binary:
    """One code object, or the AMDGPU entries of an offload bundle, which may have none."""

    objects: tuple[CodeObject, ...]
    bundled: bool = False
    has_spirv: bool = False  # portable code, which a runtime compiles if no entry matches
