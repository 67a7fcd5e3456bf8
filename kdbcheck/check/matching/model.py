"""The results of matching one row or one kernel file. Rules convert them to findings."""

from dataclasses import dataclass
from enum import Enum

from kdbcheck.model.contract.kernel_source.causes import UnknownCause
from kdbcheck.model.contract.kernel_source.kernel_set import SourceKernel
from kdbcheck.model.contract.launch import Launch
from kdbcheck.model.location import Location
from kdbcheck.model.signature import Signature


class Classification(Enum):
    """The decision table's result for a cached kernel; the value is the rule that reports it."""

    COMPATIBLE = None
    STALE = "argument-mismatch"  # A rebuild would fix it.
    SOURCE_BUG = "invoker-disagrees-with-kernel"  # A rebuild would not.
    SIGNATURE_CHANGED = "kernel-signature-changed"
    SHORT = "short-launch"
    TOLERATED = "tolerated-mismatch"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Mismatch:
    """A launch that does not pass exactly what a kernel takes."""

    kind: Classification
    kernel: str
    takes: Signature  # the kernel's arguments, named from its source where that is possible
    launch: Launch
    current: SourceKernel | None = None  # the kernel in the host's source, when that is known
    binary_agrees: bool = False  # whether the cached kernel matches the launch, unlike its source
    option: str | None = None  # a launch's option under which they differ, if not under all
    unknown_cause: UnknownCause | None = None  # why `current` is not known


@dataclass(frozen=True)
class OversizedWorkgroup:
    """A launch with more work-items in a work-group than its kernel allows."""

    kernel: str
    launch: Launch
    size: int
    cached_limit: int | None  # None when there is no row
    current: SourceKernel | None


@dataclass(frozen=True)
class SignatureChange:
    """A cached kernel that differs from its current source, where the launch is unknown."""

    kernel: str
    cached: Signature
    current: Signature
    source: Location


@dataclass(frozen=True)
class KernelRequest:
    """A kernel name that a site can request from a file. An unresolved site may still have one."""

    kernel: str  # shell-style pattern
    source: Location
    solvers: tuple[str, ...] = ()
    passes: Signature | None = None  # None for an unresolved site
    doubt: str | None = None  # why the request may never be made


class MissingReason(Enum):
    """In what way a kernel is missing."""

    EVERY_NAME = "the row holds no name that the host can ask its file for"
    SITE = "the row holds none of the names that one site asks for"
    ONE_NAME = "the row lacks one of a site's names, and the source defines it"
    ALLOWED_NAME = "the row lacks a kernel of the source, which a site may or may not ask for"
    SOURCE = "the row lacks a kernel that a library's source defines under its options"
    UNDEFINED = "the source does not define what the host asks for"
    FILE = "the source has no file of the name that the host asks for"


@dataclass(frozen=True)
class MissingKernel:
    """A kernel that the host requests and does not find."""

    reason: MissingReason
    request: KernelRequest
    nearest: str | None = None  # the most similar name that exists
    nearest_takes: Signature | None = None


@dataclass(frozen=True)
class Undecided:
    """Why a row, or one kernel of it, cannot be decided."""

    reason: str
    kernel: str | None = None
    source: Location | None = None
    solvers: tuple[str, ...] = ()


@dataclass(frozen=True)
class MatchResult:
    """Everything that matching found, which a rule's `check_launches` converts to findings."""

    mismatches: tuple[Mismatch, ...] = ()
    signature_changes: tuple[SignatureChange, ...] = ()
    missing_kernels: tuple[MissingKernel, ...] = ()
    undecided: tuple[Undecided, ...] = ()
    oversized: tuple[OversizedWorkgroup, ...] = ()

    def filter_mismatches(self, kind: Classification) -> list[Mismatch]:
        return [mismatch for mismatch in self.mismatches if mismatch.kind is kind]

    def filter_missing_kernels(self, *reasons: MissingReason) -> list[MissingKernel]:
        """Return the kernels that are certainly requested, and missing for one of `reasons`."""
        candidates = (missing for missing in self.missing_kernels if missing.reason in reasons)
        return [missing for missing in candidates if not missing.request.doubt]
