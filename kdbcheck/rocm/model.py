"""The GPUs, MIOpen installs and cache directories of a machine."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from kdbcheck.model.kdb_name import KdbName


@dataclass(frozen=True)
class SearchedPath:
    """A path that was searched, the purpose of the search, and whether it succeeded."""

    purpose: str
    path: Path
    found: bool


@dataclass(frozen=True)
class Gpu:
    """A GPU's hardware identity, and its effective identity under environment overrides."""

    hardware: KdbName | None  # None when only an override names a device
    effective: KdbName  # the device that MIOpen detects
    origin: str
    overrides: tuple[str, ...] = ()  # the variables that make `effective` differ from `hardware`

    def may_open_kdb(self, name: KdbName | None) -> bool:
        """Return whether MIOpen on this GPU looks for a KDB called `name`."""
        return name is not None and may_be_same_device(name, self.effective)


def may_be_same_device(file: KdbName, device: KdbName) -> bool:
    """Return whether two names can denote one device. No compute unit count matches any count."""
    unit_counts = (file.compute_units, device.compute_units)
    counts_match = None in unit_counts or unit_counts[0] == unit_counts[1]
    return (file.arch, file.xnack) == (device.arch, device.xnack) and counts_match


class Packaging(StrEnum):
    """How a copy of MIOpen was packaged, which determines where its KDBs come from."""

    ROCM_PACKAGES = "rocm-packages"  # AMD's older debs and rpms, in /opt/rocm[-X.Y.Z]
    THEROCK_PACKAGES = "therock-packages"  # in /opt/rocm/core-X.Y
    THEROCK_WHEELS = "therock-wheels"
    PYTORCH_WHEEL = "pytorch-wheel"  # a wheel that bundles its own ROCm
    WINDOWS = "windows"
    DISTRIBUTION = "distribution"  # Debian's or Fedora's own build, in /usr
    NIX = "nix"
    OTHER = "other"


@dataclass(frozen=True)
class Install:
    """One copy of MIOpen."""

    packaging: Packaging
    root: Path
    db_folder: Path
    core: Path  # the prefix of the HIP runtime and the compiler: `root`, or the core wheel
    library: Path | None  # its real path; None if only the databases are installed
    rocm: str | None
    miopen: str | None = None  # "3.2.0", and the build's own fourth part when that is known
    torch: str | None = None

    def __str__(self) -> str:
        rocm = f"ROCm {self.rocm}" if self.rocm else "ROCm of unknown version"
        if self.torch or self.packaging is Packaging.PYTORCH_WHEEL:
            return f"PyTorch {self.torch or 'of unknown version'} ({rocm})"
        return rocm


class CacheKind(StrEnum):
    """The kinds of kernel cache: shipped with MIOpen, a user's database, or a user's files."""

    SYSTEM = "system"
    USER = "user"
    FILE_PER_KERNEL = "file-per-kernel"


@dataclass(frozen=True)
class CacheDirectory:
    """A directory of kernel caches, as used by one MIOpen version."""

    kind: CacheKind
    path: Path
    rocm: str | None = None
    miopen: str | None = None  # the name of a user cache's version directory
    installs: tuple[Install, ...] = ()  # the installs that may read it
    in_use: bool = True
