"""The results of `doctor`: the databases on a machine, and the findings about them."""

from dataclasses import dataclass
from pathlib import Path

from kdbcheck.kdb.store.probe import FileInfo
from kdbcheck.kdb.tuning.model import TuningContent, TuningName
from kdbcheck.model.results.finding import Severity
from kdbcheck.model.results.scan import FileResult
from kdbcheck.model.results.status import Status
from kdbcheck.rocm.machine import Machine
from kdbcheck.rocm.model import CacheDirectory, CacheKind, Gpu, Install, SearchedPath


@dataclass(frozen=True)
class DoctorFinding:
    """One problem on a machine, with the command that fixes it."""

    id: str  # stable, like a rule id
    severity: Severity
    message: str
    command: str | None = None  # one line for a POSIX shell; None if no action is needed
    path: Path | None = None


@dataclass(frozen=True)
class DatabaseFile:
    """One kernel cache, with the result of its scan."""

    kind: CacheKind
    path: Path
    folder: CacheDirectory
    in_use: bool
    probe: FileInfo | None = None  # None for the file-per-kernel cache
    result: FileResult | None = None  # None when it was not scanned
    host_arguments: tuple[str, ...] = ()  # the options that select the same host in another command

    @property
    def fault_severity(self) -> Severity:
        """The severity of a fault in this file: only a file that MIOpen opens can break runs."""
        return Severity.ERROR if self.in_use else Severity.WARNING


@dataclass(frozen=True)
class TuningFile:
    """One find-db or perf-db that MIOpen may open, with its content."""

    path: Path
    name: TuningName
    content: TuningContent | None  # None when it could not be read
    error: str = ""  # why it could not be read
    absent_solvers: frozenset[str] | None = None  # None if no library or source can prove absence


@dataclass(frozen=True)
class Inventory:
    """Everything that was discovered on a machine, which is the input of the checks."""

    machine: Machine
    gpus: tuple[Gpu, ...]
    installs: tuple[Install, ...]
    folders: tuple[CacheDirectory, ...]
    databases: tuple[DatabaseFile, ...]
    searched: tuple[SearchedPath, ...]
    tuning_files: tuple[TuningFile, ...] = ()


@dataclass(frozen=True)
class DoctorReport:
    """A machine's inventory and the findings about it, the most severe first."""

    inventory: Inventory
    findings: tuple[DoctorFinding, ...]

    @property
    def status(self) -> Status:
        severities = {finding.severity for finding in self.findings}
        if Severity.ERROR in severities:
            return Status.ERROR_FOUND
        return Status.UNDECIDED if Severity.UNDECIDED in severities else Status.OK
