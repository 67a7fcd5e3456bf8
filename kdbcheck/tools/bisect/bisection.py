"""Find the first commit at which a KDB is stale."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from kdbcheck.check.host.model import Host
from kdbcheck.check.host.resolve import load_source_host
from kdbcheck.check.rules.contexts import ScanContext
from kdbcheck.check.scan.file_checker import check_rows
from kdbcheck.kdb.decode.reading import decode_rows, open_with_progress, require_hash_columns
from kdbcheck.kdb.store.database import Kdb
from kdbcheck.model.kdb_name import parse_kdb_name
from kdbcheck.model.results.finding import Verdict
from kdbcheck.model.results.scan import FileResult
from kdbcheck.source.repository.commits import Commit, list_commits_between, read_commit
from kdbcheck.source.repository.git import Repository
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from kdbcheck.tools.bisect.search import find_first_stale

ProgressCallback = Callable[[Commit, str], None]


@dataclass(frozen=True)
class Bisection:
    """The result of a search for the commit at which a KDB became stale.

    `result` is the scan at the first commit known to be stale, or else at BAD.
    """

    good: Commit
    bad: Commit
    result: FileResult
    # Oldest first. The last is stale. Earlier ones are undecided, or between undecided commits.
    candidates: tuple[Commit, ...] = ()
    stale_at_good: int = 0  # the number of rows, which the search excludes


def bisect_kdb(
    path: Path, source: Path, good: str, bad: str, cache: Cache, progress: ProgressCallback
) -> Bisection:
    repository = Repository(source)
    first, last = read_commit(repository, good), read_commit(repository, bad)
    commits = [first, *list_commits_between(repository, first, last)]
    with open_with_progress(path) as kdb:
        require_hash_columns(kdb)
        search = _CommitScanner(kdb, source, first, cache, progress)
        bad_result = search.scan_endpoints(commits[-1])
        if not _select_row_ids(bad_result, Verdict.STALE):
            return Bisection(first, last, bad_result, stale_at_good=len(search.left_out))
        stale_results = {len(commits) - 1: bad_result}

        def is_stale(index: int) -> bool | None:
            stale, result = search.classify_commit(commits[index])
            if stale and result:
                stale_results.clear()
                stale_results[index] = result
            return stale

        good_index, stale_index = find_first_stale(len(commits) - 1, is_stale)
    # Unless some commit is known to be good, the rows may have been stale at GOOD too.
    start = good_index + (good_index > 0 or search.good_is_decided)
    return Bisection(
        first,
        last,
        stale_results[stale_index],
        tuple(commits[start : stale_index + 1]),
        len(search.left_out),
    )


class _CommitScanner:
    def __init__(
        self, kdb: Kdb, source: Path, good: Commit, cache: Cache, progress: ProgressCallback
    ) -> None:
        self._kdb, self._source, self._cache, self._report_progress = kdb, source, cache, progress
        self._good, self._good_host = good, load_source_host(source, good.id, cache)
        self._tracked_row_ids: set[int] = set()  # the rows that are stale at BAD
        self.left_out: set[int] = set()
        self.good_is_decided = True

    def scan_endpoints(self, bad: Commit) -> FileResult:
        """Scan at GOOD and at `bad`, and return the result at `bad`."""
        good_result = self._check_all_rows(self._good_host, None)
        if not good_result.rows:
            raise KdbcheckError(f"{good_result.path} has no rows", "Name a KDB that holds kernels")
        self.left_out = _select_row_ids(good_result, Verdict.STALE)
        bad_result = self._scan_tracked_rows(load_source_host(self._source, bad.id, self._cache))
        self._tracked_row_ids = _select_row_ids(bad_result, Verdict.STALE)
        if self.left_out and not self._tracked_row_ids:
            raise KdbcheckError(
                f"{good_result.path} is already stale at GOOD ({self._good.short}), "
                "and no other row is stale at BAD",
                "Give an earlier GOOD, such as the revision that built it",
            )
        self.good_is_decided = self._tracked_row_ids.isdisjoint(
            _select_row_ids(good_result, Verdict.UNDECIDED)
        )
        return bad_result

    def classify_commit(self, commit: Commit) -> tuple[bool | None, FileResult | None]:
        try:
            host = load_source_host(self._source, commit.id, self._cache)
        except KdbcheckError as error:
            self._report_progress(commit, f"undecided ({error.cause})")
            return None, None
        result = self._scan_tracked_rows(host)
        stale: bool | None = bool(_select_row_ids(result, Verdict.STALE))
        if not stale and not self._tracked_row_ids.isdisjoint(
            _select_row_ids(result, Verdict.UNDECIDED)
        ):
            stale = None
        self._report_progress(commit, {True: "stale", False: "good", None: "undecided"}[stale])
        return stale, result

    def _scan_tracked_rows(self, host: Host) -> FileResult:
        """Check the tracked rows against `host`.

        They are compatible with GOOD, so arguments that have moved since then make them stale.
        """
        result = self._check_all_rows(host, self._good_host)
        rows = tuple(row for row in result.rows if row.id not in self.left_out)
        findings = (finding for finding in result.findings if finding.row not in self.left_out)
        return replace(result, rows=rows, findings=tuple(findings))

    def _check_all_rows(self, host: Host, built_from: Host | None) -> FileResult:
        path = self._kdb.path
        context = ScanContext(str(path), parse_kdb_name(path.name), host, built_from)
        with contextlib.closing(decode_rows(self._kdb, cache=self._cache)) as rows:
            result = check_rows(rows, context)
        if result.error:
            raise KdbcheckError(result.error.removesuffix("."), "Then bisect again")
        return result


def _select_row_ids(result: FileResult, verdict: Verdict) -> set[int]:
    return {row.id for row in result.rows if row.verdict is verdict}
