"""`diff`, `bisect` and `--built-from` on MIOpen's own history."""

import csv
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from kdbcheck import diff_versions
from kdbcheck.check.changes.model import ChangeKind
from kdbcheck.check.host.resolve import load_source_host
from kdbcheck.support.cache import get_user_cache
from kdbcheck.tools.diff.comparison import compare_contracts
from tests.helpers import run_git

_LINES = Path(__file__).with_name("commits.tsv").read_text("utf-8").splitlines()
COMMITS = list(csv.DictReader((line for line in _LINES if line[0] != "#"), delimiter="\t"))
ALPHA_AND_BETA = "c964173641598fd02dfefc0be84f245bea2ec630"
OUTCOMES = {
    "break": {"breaks rows", "misfits"},
    "rename": {"breaks rows"},
    "misfit": {"misfits"},
    "new-options": {"orphans rows"},
    "new-name-and-options": {"orphans rows"},
    "new-file": {"passes"},
    "host-only": {"passes", "orphans rows"},
    "control": {"passes", "orphans rows"},
}
RENAME_LABELS = ("rename", "new-file", "new-name-and-options")


def collect_launch_sizes(index, case):
    launches = index.find_file_launches(case["kernel_file"]).find_launches(case["kernel"])
    return {(len(launch.signature.args), launch.signature.bytes) for launch in launches}


def classify_changes(case, changes):
    """Return the most severe outcome among the `changes` that match the kernel of `case`."""
    kernel_changes = [
        change
        for change in changes
        if fnmatchcase(case["kernel_file"], change.kernel_file)
        and fnmatchcase(case["kernel"], change.kernel)
    ]
    if breaking_changes := [change for change in kernel_changes if change.breaking]:
        return (
            "breaks rows" if any(change.needs_rebuild for change in breaking_changes) else "misfits"
        )
    kinds = {change.kind for change in kernel_changes}
    if ChangeKind.UNDECIDED in kinds:
        return "undecided"
    return "orphans rows" if ChangeKind.OPTIONS in kinds else "passes"


# Ordered by date, so that each contract derivation hits the cache for most of its work.
@pytest.mark.parametrize("case", COMMITS, ids=lambda case: f"{case['label']}-{case['commit'][:9]}")
def test_diff_labelled_commit_against_parent_matches_label(miopen_git, case):
    revisions = (f"{case['commit']}^", case["commit"])
    old, new = (
        load_source_host(miopen_git, revision, get_user_cache()).index for revision in revisions
    )
    changes = [entry.change for entry in compare_contracts(old.contract, new.contract)]
    outcome = classify_changes(case, changes)
    # Before 2022, some launches are unresolved and some options only partly known.
    is_early = case["date"] < "2022"

    assert outcome in OUTCOMES[case["label"]] or (is_early and outcome == "undecided")
    if case["label"] == "control":
        assert not any(change.breaking for change in changes)
    sides = {"after": new} if case["label"] in RENAME_LABELS else {"before": old, "after": new}
    for side, index in sides.items():
        launch_sizes = collect_launch_sizes(index, case)
        expected_size = int(case[f"args_{side}"]), int(case[f"bytes_{side}"])
        assert expected_size in launch_sizes or (
            is_early and index.contract.coverage.unresolved and not launch_sizes
        )


def test_diff_real_alpha_and_beta_commit_is_breaking(kdbcheck, miopen_git):
    result = kdbcheck("diff", "e7cc58af1", "c96417364", "--source", miopen_git)
    assert result.exit_code == 1
    assert result.stdout.count("error[arguments-changed] naive_conv:") == 1
    assert "adds `alpha` and `beta`" in " ".join(result.stdout.split())


def test_bisect_real_history_finds_alpha_and_beta_commit(kdbcheck, miopen_git, real_kdb):
    revision_range = f"{ALPHA_AND_BETA}..2d1fd997"
    later = run_git(miopen_git, "rev-list", "--first-parent", "--reverse", revision_range).split()[
        4
    ]
    result = kdbcheck("bisect", real_kdb, "--source", miopen_git, f"{ALPHA_AND_BETA}~20", later)
    assert (result.exit_code, ALPHA_AND_BETA in result.stdout) == (1, True)
    assert "`alpha` and `beta`" in " ".join(result.stdout.split())


def test_diff_kernels_renamed_behind_environment_variable_is_breaking(miopen_git):
    result = diff_versions("14118a413^", "14118a413", source=miopen_git)
    breaking = {(change.kernel_file, change.kind) for change in result.changes if change.breaking}
    assert ("naive_conv.cpp", ChangeKind.ADDED) in breaking
