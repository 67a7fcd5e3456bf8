"""The input of each kind of check."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from kdbcheck.check.host.model import Host
from kdbcheck.kdb.codeobject.model import Binary
from kdbcheck.kdb.targets.device import Device
from kdbcheck.kdb.targets.limits import find_limit_violations
from kdbcheck.kdb.targets.loading import select_loaded_objects
from kdbcheck.model.kdb_name import KdbName
from kdbcheck.model.results.decode_error import DecodeError
from kdbcheck.model.results.scan import FileResult, RowResult

if TYPE_CHECKING:
    from kdbcheck.check.changes.contracts import ContractDiff


@dataclass(frozen=True)
class ScanContext:
    """What all rows of one file have in common."""

    path: str
    name: KdbName | None  # None when the file name specifies no device
    host: Host
    built_from: Host | None = None
    wal_mode: bool = False

    @cached_property
    def since_built(self) -> ContractDiff | None:
        """What changed between the source that built the rows and the host."""
        if self.built_from is None or not self.built_from.contract or not self.host.contract:
            return None
        from kdbcheck.check.changes.contracts import ContractDiff

        return ContractDiff(self.built_from.index, self.host.index)


class BinaryContext:
    """A readable blob on one device. Rows that are equal in these share one check."""

    __slots__ = ("binary", "device", "excesses", "kernels", "loaded", "names", "scan")

    def __init__(self, scan: ScanContext, binary: Binary, device: Device | None) -> None:
        self.scan = scan
        self.binary = binary
        self.device = device  # None when neither the row's key nor the file name specifies it
        self.loaded = select_loaded_objects(binary, device)
        self.excesses = tuple(find_limit_violations(self.loaded, device))
        kernel_lists = [code.kernels for code in self.loaded if code.kernels is not None]
        # None when some metadata is missing.
        self.kernels = sum(kernel_lists, ()) if len(kernel_lists) == len(self.loaded) else None
        kernel_names = [kernel.name for code in binary.objects for kernel in code.kernels or ()]
        self.names = tuple(dict.fromkeys(kernel_names))


@dataclass(slots=True)  # Not frozen: that triples the construction cost, paid for every row.
class RowContext:
    """One row's key and content, for `check_row`."""

    scan: ScanContext
    kernel_file: str  # with no suffix
    suffix: str  # ".o", ".obj" or ""
    options: str  # `store.keys.parse_options` is slow: call it only when it matters
    device: Device | None
    content: BinaryContext | DecodeError


@dataclass(frozen=True)
class FileContext:
    """A file whose rows all have their verdicts, for `check_file`."""

    scan: ScanContext
    rows: tuple[RowResult, ...]
    rows_by_processor: dict[str, int]  # by the device that would load them
    complete: bool  # False when some of the file could not be read

    @property
    def misnamed(self) -> bool:
        """Whether most rows are for a different processor than the file name specifies."""
        name, counts = self.scan.name, self.rows_by_processor
        return name is not None and counts.get(name.arch, 0) * 2 < sum(counts.values())


@dataclass(frozen=True)
class PackageContext:
    """All the files of one scan."""

    files: tuple[FileResult, ...]
    expected_archs: tuple[str, ...] | None
