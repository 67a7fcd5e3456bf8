"""Build recipes, build settings and build failures."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from kdbcheck.support.cache import Cache

DEFAULT_TIMEOUT = 600.0  # seconds; the largest HIP kernels take minutes


class KernelLanguage(StrEnum):
    """The languages of MIOpen's kernel files, the slowest to compile first."""

    HIP = "HIP"
    OPENCL = "OpenCL"
    ASSEMBLY = "assembly"


_LANGUAGE_BY_SUFFIX = {
    "cpp": KernelLanguage.HIP,
    "hip": KernelLanguage.HIP,
    "cl": KernelLanguage.OPENCL,
    "s": KernelLanguage.ASSEMBLY,
}


def detect_language(kernel_file: str) -> KernelLanguage | None:
    """Return the language by suffix, or None for a file generated at run time, such as MLIR."""
    return _LANGUAGE_BY_SUFFIX.get(kernel_file.rpartition(".")[2])


@dataclass(frozen=True)
class BuildSettings:
    """The user's compilation settings."""

    compiler: Path | None = None
    timeout: float = DEFAULT_TIMEOUT  # for each compile
    jobs: int | None = None  # None is every core that the process may use
    cache: Cache = field(default_factory=Cache)


@dataclass(frozen=True)
class Recipe:
    """The inputs of one compilation. Rows with equal recipes share it."""

    kernel_file: str  # a bare name, which is looked up among the sources and never opened
    language: KernelLanguage
    options: tuple[str, ...]  # from `options.validate_options`
    target: str  # such as gfx942:sramecc+:xnack-
    code_object_version: int
    linked: bool = True


@dataclass(frozen=True)
class BuildFailure:
    """The cause of a failed build, and the next step."""

    cause: str
    next_step: str

    def __str__(self) -> str:
        return f"{self.cause}. {self.next_step}."
