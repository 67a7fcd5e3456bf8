import json
import tracemalloc
from dataclasses import replace

import jsonschema
import pytest

from kdbcheck.model.results.finding import Remedy, Severity, Verdict
from kdbcheck.model.results.scan import FileResult
from kdbcheck.report.destination import Destination
from kdbcheck.report.formats.json import serialize_finding
from kdbcheck.report.render import write_report
from kdbcheck.support.resources import get_schemas_directory
from tests.report.samples import (
    UNDECIDED,
    UNSAFE_TEXT,
    UNUSED,
    accept_findings,
    build_conv_findings,
    build_file_result,
    build_report,
    build_unsafe_report,
    render_report,
)

SCHEMA = json.loads((get_schemas_directory() / "scan.schema.json").read_text())


def render_validated_json(report):
    document = json.loads(render_report(report, "json"))
    jsonschema.validate(document, SCHEMA)
    return document


def test_json_report_contains_stable_fields():
    document = render_validated_json(
        build_report(build_file_result(build_conv_findings()[-1], UNDECIDED, UNUSED))
    )
    (file,) = document["files"]
    assert (document["schema"], document["exit_status"]) == (1, 1)
    assert file["path"] == "db/gfx942.kdb"
    assert file["summary"] == {
        "rows": 100,
        "compatible": 97,
        "stale": 1,
        "unreadable": 0,
        "unused": 1,
        "undecided": 1,
    }
    assert file["rows"][80] == {
        "id": 81,
        "kernel_file": "plain_conv.cpp.o",
        "options": "-DTILE=81 -mcpu=gfx942",
        "verdict": "stale",
    }
    finding = file["findings"][0]
    assert [finding[key] for key in ("rule", "severity", "row", "kernel", "remedy", "source")] == [
        "argument-mismatch",
        "error",
        81,
        "plain_conv_2d_v43",
        "regenerate",
        {"path": "src/solver/plain.cpp", "line": 200},
    ]
    assert (finding["cached"]["bytes"], finding["expected"]["bytes"]) == (208, 224)
    assert finding["expected"]["args"][2] == {
        "offset": 16,
        "size": 8,
        "kind": "value",
        "name": "alpha",
    }


def test_json_streamed_findings_equal_individually_serialized():
    findings = (*build_conv_findings()[::40], UNUSED, *accept_findings([UNDECIDED]))
    document = render_validated_json(
        build_report(build_file_result(*findings, rows=0), findings=(UNUSED,))
    )
    assert document["files"][0]["findings"] == list(map(serialize_finding, findings))
    assert document["findings"] == [serialize_finding(UNUSED)]
    assert serialize_finding(findings[-1])["accepted"]["reason"] == "Rebuilt next week"


def test_json_unreadable_file_yields_valid_document():
    document = render_validated_json(build_report(FileResult("a.kdb", error="a.kdb is empty")))
    assert (document["exit_status"], document["files"][0]["error"]) == (2, "a.kdb is empty")


def test_json_unsafe_names_round_trip_as_printable_ascii():
    (row,) = render_validated_json(build_unsafe_report())["files"][0]["rows"]
    assert row["kernel_file"] == row["options"] == UNSAFE_TEXT
    output = render_report(build_unsafe_report(), "json")
    assert output.isascii()
    assert output.replace("\n", "").isprintable()


def test_json_schema_lists_every_enum_value():
    finding, row = (SCHEMA["$defs"][name]["properties"] for name in ("finding", "row"))
    assert finding["remedy"]["enum"] == [remedy.value for remedy in Remedy]
    assert finding["severity"]["enum"] == [s.value for s in Severity if s is not Severity.NOTE]
    assert row["verdict"]["enum"] == [verdict.value for verdict in Verdict]
    assert finding.keys() == serialize_finding(UNUSED).keys()


def test_json_schema_rejects_missing_field():
    document = render_validated_json(build_report(build_file_result(UNUSED, rows=4)))
    del document["files"][0]["findings"][0]["remedy"]
    with pytest.raises(jsonschema.ValidationError, match="remedy"):
        jsonschema.validate(document, SCHEMA)


def test_json_large_report_is_streamed_in_bounded_memory(tmp_path):
    stale = build_conv_findings()[0]
    report = build_report(
        build_file_result(*(replace(stale, row=n) for n in range(2000)), rows=2000)
    )
    tracemalloc.start()
    write_report(report, Destination("json", tmp_path / "scan.json"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (tmp_path / "scan.json").stat().st_size / 10
