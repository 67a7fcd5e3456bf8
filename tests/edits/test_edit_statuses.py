"""Edits to the fixture source, each with the exit statuses that are right (model-labelled).

NEW is the fixture with `CASE.patch`. OLD has `CASE.base.patch` where there is one.
"""

import csv
import functools
from pathlib import Path

import pytest

import kdbcheck
from tests.helpers import AFTER_KDB, copy_source, run_git

CASES = Path(__file__).with_name("cases")
LINES = list(
    csv.DictReader((CASES / "expected.tsv").read_text("utf-8").splitlines(), delimiter="\t")
)


@pytest.fixture(scope="module")
def contract_with(tmp_path_factory):
    """Derive and save the contract of the patched fixture, beside its source, once per patch."""

    @functools.cache
    def derive(patch):
        directory = copy_source(tmp_path_factory.mktemp("edit"))
        if patch:
            run_git(directory, "apply", patch)
        kdbcheck.write_report(
            kdbcheck.derive_contract(source=directory), directory / "contract.json"
        )
        return directory / "contract.json"

    return derive


@pytest.mark.parametrize("line", LINES, ids=lambda line: f"{line['case']} {line['command']}")
def test_edited_source_exits_with_expected_status(line, contract_with):
    command, *flags = line["command"].split()
    new = contract_with(CASES / f"{line['case']}.patch")
    if command == "scan":
        result = kdbcheck.scan_kdbs(AFTER_KDB, contract=new)
    else:
        base = CASES / f"{line['case']}.base.patch"
        old = contract_with(base if base.exists() else None)
        kdb = AFTER_KDB if "--kdb" in flags else None
        result = kdbcheck.diff_versions(old, new, kdb=kdb)
        # Incremental derivation of two sources must yield the same findings.
        assert kdbcheck.diff_versions(old.parent, new.parent, kdb=kdb).findings == result.findings
    status = kdbcheck.exit_status(result, strict="--strict" in flags)
    assert str(status) in line["right"].split(","), line["why"]


def test_expected_table_covers_every_patch():
    patches = {path.name.split(".")[0] for path in CASES.glob("*.patch")}
    assert patches == {line["case"] for line in LINES}
