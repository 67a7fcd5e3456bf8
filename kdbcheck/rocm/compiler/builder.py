"""Compile each recipe once, on all cores, and cache the results for the next run.

Each compiler runs in its own process group. Results are returned in a deterministic order.
"""

import contextlib
import itertools
import os
import re
import tempfile
from collections import deque
from collections.abc import Collection, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from pathlib import Path

from kdbcheck.rocm.compiler import failures
from kdbcheck.rocm.compiler.build_cache import BuildCache, parse_prerequisites
from kdbcheck.rocm.compiler.command import (
    NON_UNIFORM_BLOCKS,
    build_compile_arguments,
    build_dependency_arguments,
)
from kdbcheck.rocm.compiler.model import BuildFailure, BuildSettings, KernelLanguage, Recipe
from kdbcheck.rocm.compiler.processes import ProcessRunner
from kdbcheck.rocm.compiler.selection import AnyToolchain, list_toolchains
from kdbcheck.rocm.compiler.staging import BuildSources, SourceStage, StagedFile
from kdbcheck.rocm.compiler.toolchain import INSTALL_CLANG, Toolchain
from kdbcheck.rocm.machine import get_local_machine
from kdbcheck.support.cores import count_usable_cores
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.progress import ProgressBar

_VERSION_TIMEOUT_SECONDS = 20.0
_MAX_PENDING_PER_JOB = 64
_VERSION = re.compile(r"^.*\bclang version (\d+)\.\d+.*$", re.MULTILINE)
_SECTION_TABLE, _SECTION_COUNT, _SECTION_BYTES = slice(40, 48), slice(60, 62), 64


class Builder:
    """Compiles the kernel sources of one host with one toolchain."""

    def __init__(
        self,
        sources: BuildSources,
        settings: BuildSettings,
        temporary_directory: Path,
        processes: ProcessRunner,
    ) -> None:
        self._sources = sources
        self.settings = settings
        self._timeout = settings.timeout
        self._jobs = settings.jobs or count_usable_cores()
        self._temporary_directory = temporary_directory
        self._processes = processes
        self.notes: list[str] = []  # about the compilers that were skipped
        self.toolchain, version = self._select_toolchain(settings.compiler)
        self.version, self.llvm = version[0].strip(), int(version[1])
        self._cache = BuildCache(settings.cache, self.toolchain, version.string)
        with _translate_staging_errors():
            self._stage = SourceStage(sources, temporary_directory)
        self._output_counter = itertools.count()
        self._has_built = self._has_timed_out = False

    def __str__(self) -> str:
        return f"{self.version} ({self.toolchain.path}, {self.toolchain.origin})"

    def create_clang_builder(self) -> Builder:
        """Return a builder of the same sources that compiles as a MIOpen that starts clang does."""
        with _translate_staging_errors():
            directory = Path(tempfile.mkdtemp(dir=self._temporary_directory))
        sources = replace(self._sources, uses_comgr=False)
        builder = Builder(sources, self.settings, directory, self._processes)
        self.notes += [note for note in builder.notes if note not in self.notes]
        return builder

    def build_recipes(
        self, recipes: Collection[Recipe], label: str
    ) -> Generator[tuple[Recipe, bytes | BuildFailure]]:
        """Yield each recipe with its code object or failure, in a deterministic order."""
        ordered = sorted(recipes, key=lambda recipe: list(KernelLanguage).index(recipe.language))
        with _translate_staging_errors():
            staged = self._stage.stage_files({recipe.kernel_file for recipe in ordered})
        pool, progress_bar = ThreadPoolExecutor(self._jobs), ProgressBar(label, "builds")
        futures = (
            pool.submit(self._build_recipe, recipe, staged[recipe.kernel_file])
            for recipe in ordered
        )
        pending: deque[Future[bytes | BuildFailure]] = deque()
        try:
            for done_count, recipe in enumerate(ordered):
                capacity = self._jobs * _MAX_PENDING_PER_JOB - len(pending)
                pending.extend(itertools.islice(futures, capacity))
                yield (
                    recipe,
                    _wait_for_result(pending.popleft(), progress_bar, done_count, len(ordered)),
                )
        except BaseException:
            self._processes.kill_all()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
            progress_bar.close()
            self._cache.evict_entries()

    def read_source_files(self, kernel_file: str) -> list[bytes]:
        """Return the contents of the built `kernel_file` and of all its possible includes."""
        source = self._stage.stage_files([kernel_file])[kernel_file]
        assert isinstance(source, StagedFile)
        return [Path(path).read_bytes() for path in source.files]

    def _build_recipe(
        self, recipe: Recipe, source: StagedFile | BuildFailure
    ) -> bytes | BuildFailure:
        if isinstance(source, BuildFailure):
            return source
        has_no_headers = isinstance(self.toolchain, Toolchain) and not self.toolchain.hip_headers
        if recipe.language is KernelLanguage.HIP and has_no_headers and not source.hip_headers:
            return failures.NO_HEADERS
        arguments = build_compile_arguments(
            recipe, source, self.toolchain, self._sources.uses_comgr
        )
        if cached := self._cache.load(source, arguments):
            return cached
        # Waiting for a thousand rows to time out one after another would take days.
        if self._has_timed_out and not self._has_built:
            timeout = failures.make_timeout_failure(self._timeout)
            return BuildFailure(f"it was not tried, as {timeout.cause}", timeout.next_step)
        try:
            return self._compile_recipe(recipe, source, arguments)
        except OSError as error:
            return BuildFailure(
                f"the compiler could not be run: {error.strerror}",
                "Run it again, with fewer --jobs if memory or processes are short",
            )

    def _compile_recipe(
        self, recipe: Recipe, source: StagedFile, arguments: list[str]
    ) -> bytes | BuildFailure:
        output = self._temporary_directory / f"{next(self._output_counter)}.co"
        dependency_file = output.with_suffix(".d")
        is_preprocessed = recipe.language is not KernelLanguage.ASSEMBLY
        dependency_options = build_dependency_arguments(dependency_file) if is_preprocessed else []
        command = [*self.toolchain.command, *dependency_options, *arguments, "-o", str(output)]
        result = self._processes.run_command(command, source.folder, self._timeout)
        if result.status and re.search(f"unknown argument.*{NON_UNIFORM_BLOCKS}", result.output):
            command = [argument for argument in command if argument != NON_UNIFORM_BLOCKS]
            result = self._processes.run_command(command, source.folder, self._timeout)
        if result.status is None:
            self._has_timed_out = True
            return failures.make_timeout_failure(self._timeout)
        code_object, dependencies = (
            _read_and_delete(output),
            parse_prerequisites(os.fsdecode(_read_and_delete(dependency_file))),
        )
        if result.status or not _is_complete_elf(code_object):
            return failures.diagnose_failure(result, recipe, self.toolchain)
        self._has_built = True
        if dependencies or not is_preprocessed:
            if not isinstance(self.toolchain, Toolchain):
                # The kernel file and the headers that the libraries embed have no persistent path.
                dependencies = [
                    path for path in dependencies if os.path.exists(source.folder / path)
                ]
            self._cache.save(source, arguments, code_object, dependencies)
        return code_object

    def _select_toolchain(
        self, requested_compiler: Path | None
    ) -> tuple[AnyToolchain, re.Match[str]]:
        """Return the first toolchain that runs, with the version in its `--version` output."""
        errors = []
        for toolchain in list_toolchains(
            get_local_machine(),
            requested_compiler=requested_compiler,
            prefix=self._sources.rocm,
            library=self._sources.library,
            uses_comgr=self._sources.uses_comgr,
        ):
            command = [*toolchain.command, "--version"]
            try:
                result = self._processes.run_command(
                    command, self._temporary_directory, _VERSION_TIMEOUT_SECONDS
                )
            except OSError as error:
                errors.append(f"{toolchain.path} cannot be run: {error.strerror}")
                continue
            if result.status == 0 and (version := _VERSION.search(result.output)):
                self.notes += [f"The compiler {error}, so it was passed over." for error in errors]
                return toolchain, version
            errors.append(f"{toolchain.path} {failures.describe_version_failure(result)}")
        if errors:
            cause = f"the compiler {', and '.join(errors)}"
            raise KdbcheckError(cause, "Give --compiler a clang that works")
        raise KdbcheckError(
            "no compiler was found beside the host, in ROCM_PATH or on the path", INSTALL_CLANG
        )


@contextlib.contextmanager
def open_builder(sources: BuildSources, settings: BuildSettings) -> Iterator[Builder]:
    """Yield a builder. On any exit, kill its processes and delete its temporary files."""
    with _translate_staging_errors():
        temporary_directory = tempfile.TemporaryDirectory(
            prefix="kdbcheck-", ignore_cleanup_errors=True
        )
    with temporary_directory as directory:
        # A clang that is killed leaves its own temporary files.
        temporary_variables = dict.fromkeys(("TMPDIR", "TMP", "TEMP"), directory)
        # comgr's own cache is in the home directory, and a hit in it writes no dependency file.
        processes = ProcessRunner(
            {**os.environ, **temporary_variables, "LC_ALL": "C", "AMD_COMGR_CACHE": "0"}
        )
        try:
            yield Builder(sources, settings, Path(directory), processes)
        finally:
            processes.kill_all()


def _read_and_delete(file: Path) -> bytes:
    """Read and remove a file that the compiler may have written."""
    data = file.read_bytes() if file.exists() else b""
    file.unlink(missing_ok=True)
    return data


def _is_complete_elf(data: bytes) -> bool:
    """Return whether `data` is ELF and includes all its section table, which clang writes last."""
    start, count = (
        int.from_bytes(data[field], "little") for field in (_SECTION_TABLE, _SECTION_COUNT)
    )
    return data.startswith(b"\x7fELF") and 0 < start + count * _SECTION_BYTES <= len(data)


def _wait_for_result(
    future: Future[bytes | BuildFailure],
    progress_bar: ProgressBar,
    done_count: int,
    total_count: int,
) -> bytes | BuildFailure:
    """Poll `future`, so that `progress_bar` appears even during a long first compile."""
    while True:
        progress_bar.update(done_count, total_count)
        if wait([future], timeout=0.25).done:
            return future.result()


@contextlib.contextmanager
def _translate_staging_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise KdbcheckError(
            f"cannot copy the kernel sources to a temporary folder: {error.strerror}",
            failures.FREE_DISK_SPACE,
        ) from error
