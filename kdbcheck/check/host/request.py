"""The HOST options as the user specified them."""

import os
from dataclasses import dataclass
from pathlib import Path

from kdbcheck.support.errors import KdbcheckError


@dataclass(frozen=True)
class HostRequest:
    """At most one of `source` (with its `rev`), `contract`, `rocm` and `library`."""

    source: Path | None = None
    rev: str | None = None
    contract: Path | None = None
    rocm: str | None = None
    library: Path | None = None

    def __post_init__(self) -> None:
        hosts = [flag for flag in self._collect_flags() if flag != "--rev"]
        if len(hosts) > 1:
            raise KdbcheckError(f"{' and '.join(hosts)} each name a host", "Give only one of them")
        if self.rev is not None and self.source is None:
            raise KdbcheckError(
                "--rev names a revision of --source, which is missing",
                "Add --source with a git checkout or git directory of MIOpen",
            )

    @property
    def given(self) -> bool:
        return bool(self._collect_flags())

    @property
    def arguments(self) -> tuple[str, ...]:
        """The command-line arguments that specify the same host in another command."""
        return tuple(argument for pair in self._collect_flags().items() for argument in pair)

    @property
    def files(self) -> list[Path]:
        """The input files that an output must not overwrite."""
        paths = [path for path in (self.source, self.contract, self.library) if path is not None]
        if self.library is None or not os.path.isdir(self.library):
            return paths
        from kdbcheck.rocm.installs import find_libraries_in_directory

        return list(find_libraries_in_directory(self.library))

    def _collect_flags(self) -> dict[str, str]:
        return {f"--{name}": str(value) for name, value in vars(self).items() if value is not None}
