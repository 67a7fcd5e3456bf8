"""Plan and validate the output paths of new KDBs."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from kdbcheck.kdb.store.find import find_kdbs
from kdbcheck.kdb.store.probe import get_sidecar_path
from kdbcheck.model.kdb_name import SUFFIXES, KdbName, parse_kdb_name
from kdbcheck.support.atomic import make_write_error
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.support.inputs import overwrites_input


def plan_copies(
    paths: Sequence[Path], output: str, other_inputs: Sequence[Path], force: bool
) -> list[tuple[Path, Path]]:
    """Pair each KDB with the path of its copy, or raise KdbcheckError before any work starts.

    `output` is a directory if there are several KDBs or a directory of them, or if it ends in a
    slash. The copies then keep their names, and their paths relative to an input directory.
    """
    relative_paths = {
        kdb: kdb.relative_to(input_path) if kdb != input_path else Path(kdb.name)
        for input_path in paths
        for kdb in find_kdbs(input_path)
    }
    inputs = [*relative_paths, *other_inputs]
    has_kdb_suffix = output.lower().endswith(SUFFIXES) and not os.path.isdir(output)
    is_one_file = len(relative_paths) == 1 and (has_kdb_suffix or paths[0] in relative_paths)
    if output == "-" or (is_one_file and not output.endswith(("/", os.sep))):
        check_output(inputs, Path(output), force)
        return [(kdb, Path(output)) for kdb in relative_paths]
    if has_kdb_suffix or (os.path.lexists(Path(output)) and not os.path.isdir(output)):
        raise KdbcheckError(
            f"{output} is a file's name, where a folder is needed",
            "Give -o a folder; `kdbcheck merge` makes one file of several",
        )
    copies: dict[Path, Path] = {}
    for kdb, relative_path in relative_paths.items():
        if (other := copies.setdefault(output / relative_path, kdb)) != kdb:
            raise KdbcheckError(
                f"{other} and {kdb} would both be written to {output / relative_path}",
                "Name a folder that holds both, or take them one at a time",
            )
        _check_overwrite(inputs, output / relative_path, force)
    return [(kdb, copy) for copy, kdb in copies.items()]


@contextlib.contextmanager
def create_parent_directories(output: Path) -> Iterator[None]:
    """Create the missing parent directories of `output`, and remove them if the block fails."""
    missing = [directory for directory in output.parents if not os.path.lexists(directory)]
    try:
        try:
            output.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise make_write_error(output, error.strerror or str(error)) from error
        yield
    except BaseException:
        with contextlib.suppress(OSError):
            for directory in missing:
                directory.rmdir()
        raise


def require_same_device(paths: Iterable[Path]) -> None:
    """Reject `paths` whose names specify different processors or xnack settings."""
    names = {
        KdbName(name.arch, xnack=name.xnack).stem: path
        for path in paths
        if (name := parse_kdb_name(path.name))
    }
    if len(names) > 1:
        (first, first_path), (second, second_path), *_ = names.items()
        raise KdbcheckError(
            f"{first_path} is named for {first}, and {second_path} for {second}",
            "Keep each architecture in files of its own, under its own name",
        )


def check_output(inputs: Iterable[Path], output: Path, force: bool) -> None:
    """Reject an `output` that cannot or must not be written, before any work starts."""
    _check_overwrite(inputs, output, force)
    if not os.path.isdir(output.parent):
        raise make_write_error(output, f"there is no folder {output.parent}")


def _check_overwrite(inputs: Iterable[Path], output: Path, force: bool) -> None:
    suffixes = ("", "-wal", "-shm", "-journal")
    if overwrites_input(
        output,
        (get_sidecar_path(path, input_suffix) for path in inputs for input_suffix in suffixes),
    ):
        raise KdbcheckError(
            f"{output} is an input, which kdbcheck never writes over",
            "Name another file, then move it into place",
        )
    if str(output) == "-":
        raise KdbcheckError("a database cannot go to standard output", "Give -o the name of a file")
    if os.path.exists(output) and not os.path.isfile(output):
        raise KdbcheckError(f"{output} is not a regular file", "Give -o the name of a file")
    if os.path.lexists(output) and not force:
        raise KdbcheckError(f"{output} already exists", "Add --force to replace it")
    for suffix in ("-wal", "-journal"):
        log = get_sidecar_path(output, suffix)
        if os.path.isfile(log) and log.stat().st_size:
            raise KdbcheckError(
                f"{log} exists, and SQLite would apply it to the new file",
                "Stop the programs that use it and delete it, or name another file",
            )
