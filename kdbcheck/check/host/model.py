"""The host that rows are checked against."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kdbcheck.model.contract.lookup import LaunchIndex
from kdbcheck.model.contract.model import Contract
from kdbcheck.rocm.library.model import Library


@dataclass(frozen=True, eq=False)
class Host:
    """A version of MIOpen that loads KDBs, with its contract if there is one."""

    contract: Contract | None  # None for a version whose contract is not bundled
    description: str = "the given contract"
    rocm: str | None = None  # the ROCm release, when that is known
    notes: tuple[str, ...] = ()  # assumptions made when the host was selected
    next_step: str = "Give --source, --library, --contract or --rocm"  # when there is no contract
    # The kernel sources of a library. It is also `contract`, unless the release has one bundled.
    embedded: Contract | None = None
    library: Library | None = None  # None for a library's saved contract
    source: Path | None = None  # the checkout or git directory, for a host that is one
    revision: str | None = None

    @property
    def has_sources(self) -> bool:
        """Whether its kernels can be compiled."""
        return self.library is not None or self.source is not None

    @cached_property
    def index(self) -> LaunchIndex:
        return LaunchIndex(self.contract or Contract())
