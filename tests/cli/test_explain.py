"""`explain` documents every id that a command prints."""

import re

import pytest

from kdbcheck.tools.doctor.ids import DOCTOR_IDS
from kdbcheck.tools.triage.symptoms import SYMPTOMS
from tests.helpers.files import FIXTURES

ROOT = FIXTURES.parent


@pytest.mark.parametrize("name", [*(symptom.id for symptom in SYMPTOMS), *DOCTOR_IDS])
def test_explain_known_id_prints_explanation(kdbcheck, name):
    result = kdbcheck("explain", name)
    assert (result.exit_code, result.stdout.partition(":")[0]) == (0, name)
    assert "What to do:" in " ".join(result.stdout.split())
    assert "{" not in result.stdout


def test_explain_without_argument_lists_all_ids(kdbcheck):
    printed_ids = set(re.findall(r"[a-z0-9-]+", kdbcheck("explain").stdout))
    assert printed_ids >= {*(symptom.id for symptom in SYMPTOMS), *DOCTOR_IDS}


def test_doctor_ids_used_in_checks_are_registered():
    checks_source = "".join(
        path.read_text() for path in ROOT.glob("kdbcheck/tools/doctor/checks/*.py")
    )
    used_ids = set(re.findall(r'(?<!f)"([a-z]+(?:-[a-z]+)+)"', checks_source))
    assert {"stale-rows", "no-gpu"} <= used_ids
    assert used_ids - set(DOCTOR_IDS) == set()
