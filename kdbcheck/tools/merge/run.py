"""Merge the valid rows of several KDBs of one architecture."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kdbcheck.check.host.model import Host
from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.check.scan.checked_kdb import CheckedKdb, open_checked_kdb
from kdbcheck.kdb.store.output import require_same_device
from kdbcheck.kdb.store.write import create_kdb
from kdbcheck.kdb.targets.device import infer_device
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.finding import Verdict
from kdbcheck.model.results.scan import FileResult, RowResult
from kdbcheck.model.results.status import Policy, Status
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError


@dataclass(frozen=True)
class Conflict:
    """Two different binaries with the same key. The one from the later file was kept."""

    kernel_file: str  # with its `.o`
    options: str
    earlier: str
    later: str


@dataclass(frozen=True)
class MergeResult:
    """The scans of the inputs, and the contents of the merged KDB."""

    scans: tuple[FileResult, ...]
    is_checked: bool  # False without a host, in which case only unreadable rows are omitted
    kept: Counter[Verdict]
    left_out: tuple[tuple[str, RowResult], ...]  # each with its file
    conflicts: tuple[Conflict, ...]

    def get_exit_status(self, policy: Policy) -> Status:
        is_undecided = (
            self.is_checked and self.kept[Verdict.UNDECIDED] and not policy.allow_undecided
        )
        return Status.UNDECIDED if is_undecided else Status.OK


@dataclass(frozen=True)
class _SelectedRow:
    path: str
    md5: str | None
    verdict: Verdict


def write_merged_kdb(
    paths: Sequence[Path], output: Path, host: Host | None, jobs: int | None, cache: Cache
) -> MergeResult:
    """Write the rows of `paths` to `output`. Inputs are open one at a time: there may be many."""
    require_same_device([*paths, output])
    excluded_verdicts = {Verdict.UNREADABLE, Verdict.STALE} if host else {Verdict.UNREADABLE}
    selected: dict[tuple[str, str], _SelectedRow] = {}
    scans: list[FileResult] = []
    omitted = []
    conflicts = []
    architectures = {name.arch: str(output)} if (name := parse_kdb_name(output.name)) else {}
    with create_kdb(output) as writer:
        for path in paths:
            scan = ScanContext(str(path), parse_kdb_name(path.name) or name, host or Host(None))
            with open_checked_kdb(path, scan, jobs, cache) as checked:
                _require_one_architecture(checked, architectures)
                hashes = {row.id: row.stored.md5 for row in checked.kdb.iter_rows()}
                row_ids = []
                for row in checked.result.rows:
                    key = (row.kernel_file, row.options)
                    if row.verdict in excluded_verdicts:
                        omitted.append((str(path), row))
                        continue
                    earlier = selected.get(key)
                    selected[key] = _SelectedRow(str(path), hashes[row.id], row.verdict)
                    if earlier and earlier.md5 != hashes[row.id]:
                        conflicts.append(Conflict(*key, earlier.path, str(path)))
                    if not earlier or earlier.md5 != hashes[row.id]:
                        row_ids.append(row.id)
                writer.copy_rows(checked.kdb, row_ids)
                scans.append(checked.result if host else replace(checked.result, findings=()))
        if not selected:
            raise KdbcheckError(
                "the inputs hold no sound row, so nothing was written",
                "`kdbcheck scan` says what is wrong with them",
            )
    kept = Counter(row.verdict for row in selected.values())
    return MergeResult(tuple(scans), host is not None, kept, tuple(omitted), tuple(conflicts))


def _require_one_architecture(checked: CheckedKdb, path_by_arch: dict[str, str]) -> None:
    """Require a single architecture, by keys as well as names, since a file may be renamed."""
    arch_counts = Counter(
        device.processor
        for row in checked.rows.values()
        if (device := infer_device(row.options, checked.scan.name))
    )
    for processor, _ in arch_counts.most_common(1):
        path_by_arch.setdefault(processor, checked.scan.path)
    if len(path_by_arch) > 1:
        (first, first_path), (second, second_path) = path_by_arch.items()
        raise KdbcheckError(
            f"{first_path} is for {first}, and the rows of {second_path} are for {second}",
            "Merge the files of each architecture on their own",
        )
