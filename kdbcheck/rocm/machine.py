"""A machine's environment and file system. Nothing here raises for a bad path."""

import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

_MAX_LINKS = 40  # as in Linux
# Only these variables are shown, so that a shared report contains no access tokens.
_RELEVANT_VARIABLE = re.compile(
    r"MIOPEN_(CUSTOM_CACHE_DIR|SYSTEM_DB_PATH|USER_DB_PATH|DISABLE_CACHE|DEVICE_ARCH|DEVICE_CU"
    r"|DEBUG_ENFORCE_DEVICE|DEBUG_DISABLE_SQL_WAL|FIND_MODE|FIND_ENFORCE)"
    r"|HSA_(OVERRIDE_GFX_VERSION(_\d+)?|XNACK|ENABLE_SRAMECC)|ROCM_(PATH|HOME)|HIP_PATH"
    r"|(ROCR|HIP|CUDA)_VISIBLE_DEVICES|GPU_ENABLE_WGP_MODE"
)
_TRUE_VALUES = ("1", "enable", "enabled", "yes", "on", "true")


@dataclass(frozen=True)
class Machine:
    """The environment variables and directories that are searched for MIOpen."""

    environment: Mapping[str, str]
    root: Path  # where /opt, /usr, /sys and /proc are
    python_path: tuple[Path, ...] = ()
    windows: bool = False

    def get_variable(self, name: str) -> str:
        """Return the value of `name`, or "" if it is unset. MIOpen treats the two the same."""
        return self.environment.get(name, "")

    def is_enabled(self, name: str) -> bool:
        return self.get_variable(name).lower() in _TRUE_VALUES

    def get_path_list(self, name: str) -> list[Path]:
        """Split the variable `name`, a list such as PATH, into directories."""
        return [Path(part) for part in self.get_variable(name).split(os.pathsep) if part]

    def list_relevant_variables(self) -> tuple[tuple[str, str], ...]:
        return tuple(
            sorted(
                item for item in self.environment.items() if _RELEVANT_VARIABLE.fullmatch(item[0])
            )
        )

    @property
    def temporary_folder(self) -> Path:
        """The directory that C++'s `temp_directory_path` returns."""
        candidates = (self.get_variable(name) for name in ("TMPDIR", "TMP", "TEMP", "TEMPDIR"))
        return next((Path(path) for path in candidates if path), self.root / "tmp")

    @property
    def home(self) -> Path:
        """The home directory, as MIOpen determines it."""
        home = self.get_variable("USERPROFILE" if self.windows else "HOME")
        return self.temporary_folder if home in ("", "/") else Path(home)

    def get_path_variable(self, name: str) -> Path | None:
        """Return the directory in the MIOpen variable `name`, with `~` expanded as MIOpen does."""
        value = self.get_variable(name)
        if not value:
            return None
        expanded = value if self.windows else value.replace("~", str(self.home), 1)
        return Path(os.path.abspath(expanded))


def get_local_machine() -> Machine:
    python_path = tuple(Path(entry) for entry in sys.path if entry)
    return Machine(dict(os.environ), Path(os.path.abspath(os.sep)), python_path, os.name == "nt")


def glob_sorted(directory: Path, pattern: str) -> list[Path]:
    """Return the sorted matches of `pattern`, or no paths if `directory` cannot be listed."""
    try:
        return sorted(directory.glob(pattern))
    except OSError, ValueError:
        return []


def resolve_path(path: Path, root: Path | None = None) -> Path:
    """Resolve symlinks. Below `root`, another file system, absolute links start from `root`."""
    if root is None or not path.is_relative_to(root):
        return Path(os.path.realpath(path))
    real_root = resolve_path(root)
    resolved, pending_parts, link_count = real_root, list(path.relative_to(root).parts), 0
    while pending_parts and link_count < _MAX_LINKS:
        part = pending_parts.pop(0)
        if part == "..":
            resolved = resolved if resolved == real_root else resolved.parent
        elif os.path.islink(resolved / part):
            target = Path(os.readlink(resolved / part))
            if target.is_absolute():
                start = real_root if target.is_relative_to(real_root) else target.anchor
                resolved, target = real_root, target.relative_to(start)
            pending_parts, link_count = [*target.parts, *pending_parts], link_count + 1
        else:
            resolved /= part
    return resolved.joinpath(*pending_parts)
