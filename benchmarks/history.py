"""Run the pull-request gate over MIOpen's history: `python -m benchmarks.history GIT_DIR REV`."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from kdbcheck.check.changes.model import CheckedChange
from kdbcheck.check.host.request import HostRequest
from kdbcheck.check.host.resolve import load_source_host
from kdbcheck.model.contract.json.document import dump_contract, load_contract
from kdbcheck.model.contract.model import Contract
from kdbcheck.model.results.finding import Severity
from kdbcheck.model.results.status import Policy, Status
from kdbcheck.report.groups import group_findings
from kdbcheck.source.repository.commits import Commit, list_commits_between, read_commit
from kdbcheck.source.repository.git import Repository
from kdbcheck.support.cache import get_user_cache
from kdbcheck.tools.diff.comparison import compare_contracts, compare_operands
from kdbcheck.tools.diff.operands import Operand

_STATUS_LABELS = {
    Status.OK: "passed",
    Status.ERROR_FOUND: "breaking",
    Status.UNDECIDED: "undecided",
}


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.argument("revisions", nargs=-1, required=True)
@click.option("--count", default=1, help="How many first-parent commits, up to each revision.")
@click.option("--touching", metavar="PATH", help="Count only non-merge commits that change PATH.")
@click.option("--keep", type=click.Path(path_type=Path), help="A folder of contracts to reuse.")
def main(
    source: Path, revisions: tuple[str, ...], count: int, touching: str | None, keep: Path | None
) -> None:
    """Compare each commit with its parent, and print those that do not pass.

    `diff` derives only what it needs. The run fails unless whole contracts give the same changes.
    """
    repository, cache = Repository(source), get_user_cache()

    @functools.lru_cache(maxsize=2)
    def get_contract(commit: str) -> Contract:
        saved_path = keep / f"{commit}.json" if keep else None
        if saved_path and saved_path.exists():
            return load_contract(saved_path)
        contract = load_source_host(source, commit, cache).index.contract
        if saved_path:
            saved_path.parent.mkdir(parents=True, exist_ok=True)
            saved_path.write_text(dump_contract(contract), encoding="utf-8")
        return contract

    outcomes: Counter[str] = Counter()
    for revision in revisions:
        pairs = list_commit_pairs(repository, revision, count, touching)
        outcomes["touch no source"] += count - len(pairs)
        for previous, commit in pairs:
            sides = (
                Operand(x.id, HostRequest(source=source, rev=x.id)) for x in (previous, commit)
            )
            checked = compare_operands(*sides, cache).checked
            full_changes = compare_contracts(get_contract(previous.id), get_contract(commit.id))
            if checked != tuple(full_changes):
                raise click.ClickException(f"{commit.short}: whole contracts give other changes")
            status, lines = _evaluate_gate(checked)
            outcomes[_STATUS_LABELS[status]] += 1
            if status is not Status.OK:
                click.echo(f"{commit.short} {_STATUS_LABELS[status]}: {commit.subject}")
                click.echo("".join(f"    {line}\n" for line in lines), nl=False)
    counts = ", ".join(
        f"{commit_count} {label}" for label, commit_count in sorted(outcomes.items())
    )
    click.echo(f"{outcomes.total()} commits: {counts}")


def list_commit_pairs(
    repository: Repository, revision: str, count: int, touching: str | None
) -> list[tuple[Commit, Commit]]:
    """Return each commit to replay with the commit to compare it with, oldest first."""
    if touching is None:
        first = read_commit(repository, f"{revision}~{count}")
        commits = list_commits_between(repository, first, read_commit(repository, revision))
        return list(itertools.pairwise([first, *commits]))
    options = ("--no-merges", "--reverse", f"--max-count={count}")
    commit_ids = repository.run_git(
        "rev-list", *options, repository.resolve_commit(revision), "--", touching
    )
    return [
        (read_commit(repository, f"{commit_id}^"), read_commit(repository, commit_id))
        for commit_id in commit_ids.decode().split()
    ]


def _evaluate_gate(checked: Iterable[CheckedChange]) -> tuple[Status, Iterator[str]]:
    findings = (item.finding for item in checked if item.finding)
    serious = [finding for finding in findings if finding.severity is not Severity.WARNING]
    groups = group_findings([("", serious)])
    lines = (
        f"{group.heading}: {group.example.message} ({group.example.source})" for group in groups
    )
    return Policy().compute_status(serious), lines


if __name__ == "__main__":
    main()
