"""The contract: all the data that a scan needs from a MIOpen source."""

from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kdbcheck.model.contract.kernel_source.kernel_set import KernelFile
from kdbcheck.model.contract.keys import KeyRules
from kdbcheck.model.contract.launch import Coverage, Launch
from kdbcheck.model.contract.solver import SolverClass

# The suffixes of the files in `kernel_files`. Kernels with other suffixes are generated at run
# time.
SOURCE_SUFFIXES = (".s", ".cl", ".cpp", ".hip")


class ListedKernelFiles(Mapping[str, KernelFile]):
    """Kernel files whose names are known before any of them is read."""

    def __init__(self, names: Collection[str]) -> None:
        self._names = names

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class LazyKernelFiles(ListedKernelFiles):
    """Kernel files that are read on demand. A caller should `load` those it needs in advance."""

    @abstractmethod
    def load(self, names: Iterable[str]) -> None:
        """Read files together, which is faster than one by one. Unknown names are skipped."""

    @abstractmethod
    def list_changed_since(self, earlier: Mapping[str, KernelFile]) -> Collection[str]:
        """Return the names of files that may differ from `earlier`, without reading the rest."""


@dataclass(frozen=True)
class Contract:
    """What a MIOpen source launches, which kernels it defines and how it keys them."""

    launches: Sequence[Launch] = ()
    coverage: Coverage = field(default_factory=Coverage)
    # Every kernel file of the source by its bare name; None when they are not known.
    kernel_files: Mapping[str, KernelFile] | None = None
    key_rules: KeyRules = field(default_factory=KeyRules)
    miopen_version: str | None = None
    # The kernel name or pattern that the launches were filtered by; None for a complete contract.
    excerpt: str | None = None
    # True for a library's contract: its launches were not read, so their absence proves nothing.
    kernels_only: bool = False
    # False when a library embeds more files, whose names are not certain.
    kernel_files_complete: bool = True
    # Every solver, even one that launches nothing; None when they are not known.
    solvers: tuple[SolverClass, ...] | None = None

    def load_kernel_files(self, names: Iterable[str]) -> None:
        if isinstance(self.kernel_files, LazyKernelFiles):
            self.kernel_files.load(names)
