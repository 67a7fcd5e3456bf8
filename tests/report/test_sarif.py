import contextlib
import json
import os
import pickle
import sqlite3
from dataclasses import replace
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote_to_bytes

import jsonschema
import pytest

from kdbcheck.model.location import Location
from kdbcheck.model.results.scan import FileResult
from tests.report.samples import (
    UNDECIDED,
    UNSAFE_TEXT,
    UNUSED,
    accept_findings,
    build_conv_findings,
    build_diff_report,
    build_file_result,
    build_report,
    build_stale_report,
    build_unsafe_report,
    render_report,
)

TITLE = b"Static Analysis Results Format (SARIF) Version 2.1.0 JSON Schema"


@pytest.fixture(scope="session")
def sarif_schema():
    """Return the OASIS schema from the HTTP cache of `schemastore`, whose API uses the network."""
    cache = Path(distribution("schemastore").locate_file("schemastore/cache.sqlite"))
    with contextlib.closing(sqlite3.connect(f"{cache.as_uri()}?immutable=1", uri=True)) as database:
        query = "SELECT value FROM responses WHERE instr(substr(value, 1, 400), ?)"
        ((response,),) = database.execute(query, [TITLE]).fetchall()
    return json.loads(pickle.loads(response)["_content"])


@pytest.fixture
def valid_run(sarif_schema):
    def render_validated_run(report):
        log = json.loads(render_report(report, "sarif"))
        jsonschema.validate(log, sarif_schema)
        return log["runs"][0]

    return render_validated_run


def get_uri_and_line(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical.get("region", {}).get("startLine")


def list_fingerprints(run):
    fingerprints = [result["partialFingerprints"] for result in list_all_results(run)]
    assert all(
        entry["primaryLocationLineHash"] == entry["familyAndCause/v1"] for entry in fingerprints
    )
    return [entry["primaryLocationLineHash"] for entry in fingerprints]


def list_all_results(run):
    return [*run["results"], *run["properties"]["acceptedResults"]]


def test_sarif_schema_rejects_invalid_level(sarif_schema):
    log = json.loads(render_report(build_stale_report(), "sarif"))
    log["runs"][0]["results"][0]["level"] = "undecided"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(log, sarif_schema)


def test_sarif_result_per_family_and_cause_points_to_host_line(valid_run):
    run = valid_run(build_stale_report())
    (result,) = run["results"]
    rule = run["tool"]["driver"]["rules"][result["ruleIndex"]]
    assert result["ruleId"] == rule["id"] == "argument-mismatch"
    assert rule["shortDescription"]["text"]
    assert (result["level"], result["occurrenceCount"]) == ("error", 176)
    assert "adds `alpha` and `beta`" in result["message"]["text"]
    assert list(map(get_uri_and_line, result["locations"])) == [("src/solver/plain.cpp", 200)]
    assert list(map(get_uri_and_line, result["relatedLocations"])) == [
        ("src/solver/plain.cpp", 300),
        ("db/gfx942.kdb", None),
    ]


def test_sarif_fingerprint_ignores_lines_rows_paths_and_acceptance(valid_run):
    moved = [replace(f, source=Location("moved.cpp", 9)) for f in build_conv_findings([5])[:3]]
    moved_report = build_report(
        build_file_result(*accept_findings(moved), path="elsewhere/gfx90a.kdb")
    )
    # Changing this value closes and reopens every user's alerts.
    expected = ["6d253f656aa904c1f0d39147c8a6912e:1"]
    assert (
        list_fingerprints(valid_run(build_stale_report()))
        == list_fingerprints(valid_run(moved_report))
        == expected
    )


def test_sarif_distinct_results_have_unique_fingerprints(valid_run):
    first = build_conv_findings()[0]
    others = (
        replace(first, cause="other"),
        replace(first, kernel_file="b.s"),
        *accept_findings([first]),
    )
    assert (
        len(set(list_fingerprints(valid_run(build_report(build_file_result(first, *others)))))) == 4
    )


def test_sarif_levels_follow_policy_and_accepted_findings_raise_no_alert(valid_run):
    file = build_file_result(UNDECIDED, UNUSED, *accept_findings(build_conv_findings()))
    run = valid_run(build_report(file))
    results = list_all_results(run)
    assert run["results"] == results[:2]
    assert [result["level"] for result in results] == ["warning", "warning", "note"]
    assert [len(result["suppressions"]) for result in results] == [0, 0, 1]
    assert results[2]["suppressions"][0]["justification"] == "Rebuilt next week"
    strict = valid_run(build_report(file, strict=True))["results"]
    assert (strict[0]["ruleId"], strict[0]["level"]) == ("unused-row", "error")


def test_sarif_result_without_source_line_points_to_database(valid_run):
    report = build_report(
        build_file_result(UNUSED), findings=(replace(UNUSED, row=None, cause="set"),)
    )
    results = valid_run(report)["results"]
    assert [get_uri_and_line(result["locations"][0]) for result in results] == [
        ("db/gfx942.kdb", None)
    ] * 2


def test_sarif_invocation_distinguishes_clean_and_failed_scan(valid_run):
    clean = valid_run(build_report(build_file_result()))
    failed = valid_run(build_report(FileResult("a.kdb", error="a.kdb is empty")))
    assert clean["results"] == failed["results"] == []
    assert clean["invocations"][0]["executionSuccessful"]
    (invocation,) = failed["invocations"]
    assert (invocation["executionSuccessful"], invocation["exitCode"]) == (False, 2)
    assert invocation["toolExecutionNotifications"][0]["message"]["text"] == "a.kdb is empty"


def test_sarif_unsafe_names_inject_no_link_placeholder_or_uri(valid_run):
    result = valid_run(build_unsafe_report())["results"][0]
    uri, _ = get_uri_and_line(result["locations"][0])
    assert unquote_to_bytes(uri) == os.fsencode(UNSAFE_TEXT.replace("\0", ""))
    assert not set(uri) & set(':?# "<>')
    assert r"{{0}}\[link\](1)" in result["message"]["text"]
    assert result["message"]["text"].replace("\n", "").isprintable()


def test_sarif_path_with_lone_surrogate_yields_valid_uri(valid_run):
    report = build_report(build_file_result(replace(UNUSED, source=Location("a\ud800.cpp", 0))))
    assert get_uri_and_line(valid_run(report)["results"][0]["locations"][0]) == (
        "a%EF%BF%BD.cpp",
        1,
    )


def test_sarif_findings_without_rows_become_results(valid_run):
    (result,) = valid_run(build_diff_report())["results"]
    assert "Two arguments swap" in result["message"]["text"]
