"""A temporary directory in which MIOpen finds the simulated device and no user files."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from kdbcheck.rocm.device.build import build_device
from kdbcheck.rocm.device.gpu import SimulatedGpu
from kdbcheck.rocm.device.trace import read_trace
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError

_SETTING_PREFIX = "KDBCHECK_DEVICE_"
# These would hide the lookups, skip the launches, or select another GPU.
_UNSET_VARIABLES = (
    "MIOPEN_DISABLE_CACHE",
    "MIOPEN_DEVICE_ARCH",
    "MIOPEN_DEVICE_CU",
    "MIOPEN_DEBUG_ENFORCE_DEVICE",
    "MIOPEN_DEBUG_COMPILE_ONLY",
)
_KERNEL_DATABASE = re.compile(r"\.u?kdb($|[.-])")
_USE_TMPDIR = "Set TMPDIR to a plain path on a file system that may run programs"


@dataclass(frozen=True)
class Sandbox:
    """The directory of one run, and the environment that confines MIOpen to it."""

    folder: Path
    gpu: SimulatedGpu
    library: Path | None  # loaded instead of whichever MIOpen a program requests

    @property
    def trace(self) -> Path:
        return self.folder / "trace"

    @property
    def kdb(self) -> Path:
        return self.folder / "system" / f"{self.gpu.stem}.kdb"

    @property
    def find_db(self) -> Path:
        return self.folder / "system" / f"{self.gpu.stem}.HIP.fdb.txt"

    def list_user_caches(self) -> list[Path]:
        return sorted((self.folder / "cache").rglob("*.ukdb"))

    def prepare(self, cache: Cache) -> None:
        # The loader splits its path lists at these characters, and expands variables in them.
        if re.search(r"[\s:;$]", str(self.folder)):
            raise KdbcheckError(f"the loader cannot take the path {self.folder}", _USE_TMPDIR)
        for name in ("system", "cache", "tuning", "work"):
            (self.folder / name).mkdir()
        self.trace.touch()
        build_device(self._device, cache)
        # The loader skips a library that it cannot map, and the real runtime would then run.
        probe = subprocess.run(
            [sys.executable, "-I", "-S", "-c", ""],
            env=self.build_environment(),
            capture_output=True,
        )
        if not any(record.event == "ready" for record in read_trace(self.trace)):
            message = probe.stderr.decode(errors="replace").strip() or "it needs glibc's loader"
            raise KdbcheckError(f"the simulated device does not load: {message}", _USE_TMPDIR)

    def add_tuning_files(self, directory: Path) -> None:
        """Provide the find-dbs, perf-dbs and models in `directory`, which determine the keys."""
        for path in list_tuning_files(directory, self.gpu):
            destination = self.kdb.with_name(path.name)
            if path.suffix == ".db":  # SQLite creates files beside a database, even to read it.
                shutil.copyfile(path, destination)
            else:
                destination.symlink_to(path.absolute())

    def build_environment(self) -> dict[str, str]:
        overrides = {
            **dict.fromkeys(_UNSET_VARIABLES, ""),
            "MIOPEN_SYSTEM_DB_PATH": str(self.folder / "system"),
            "MIOPEN_CUSTOM_CACHE_DIR": str(self.folder / "cache"),
            "MIOPEN_USER_DB_PATH": str(self.folder / "tuning"),
            "MIOPEN_LOG_LEVEL": "6",
            "MIOPEN_DEBUG_LOGGING_QUIETING_DISABLE": "1",
        }
        settings = {
            **self.gpu.settings,
            **overrides,
            "FILE": self._device,
            "TRACE": self.trace,
            "SHOW_LOG": int(os.environ.get("MIOPEN_LOG_LEVEL") in ("5", "6", "7")),
            **({"LIBRARY": self.library} if self.library else {}),
        }
        inherited = {
            name: value
            for name, value in os.environ.items()
            if name not in overrides and not name.startswith(_SETTING_PREFIX)
        }
        return {
            **inherited,
            **{name: value for name, value in overrides.items() if value},
            **{_SETTING_PREFIX + name: str(value) for name, value in settings.items()},
            **{
                name: ":".join(filter(None, [str(self._device), inherited.get(name)]))
                for name in ("LD_PRELOAD", "LD_AUDIT")
            },
            "AMD_COMGR_CACHE_DIR": str(self.folder / "compiler"),
        }

    @property
    def _device(self) -> Path:
        return self.folder / "device.so"


def list_tuning_files(directory: Path, gpu: SimulatedGpu) -> list[Path]:
    """Return the files in the system database `directory` that may affect MIOpen on `gpu`."""
    if not directory.is_dir():
        return []
    return [
        path
        for path in sorted(directory.iterdir())
        if path.is_file()
        and (path.name.startswith(gpu.processor) or not path.name.startswith("gfx"))
        and not _KERNEL_DATABASE.search(path.name)
        and not path.name.endswith(("-wal", "-shm"))
    ]
