"""Report formats, tested through the command line on real databases."""

import json
import re
import shlex
from dataclasses import replace
from xml.etree import ElementTree

import jsonschema
import pytest

from kdbcheck.model.contract.json.document import dump_contract
from kdbcheck.report.formats import FORMATS
from kdbcheck.support.resources import get_schemas_directory
from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE, read_rows, write_kdb
from tests.helpers.contracts import make_matching_contract
from tests.report.samples import UNSAFE_TEXT

ACCEPT = (
    '[[accept]]\nrule = "argument-mismatch"\nkernel = "direct_conv_*"\nreason = "Known to us"\n'
)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    rows = read_rows(AFTER_KDB)
    (tmp_path / "host.json").write_text(dump_contract(make_matching_contract(rows)))
    (tmp_path / "partial.json").write_text(dump_contract(make_matching_contract(rows[1:3])))
    (tmp_path / "accept.toml").write_text(ACCEPT)


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ([AFTER_KDB, "--contract", "host.json"], 0),
        ([BEFORE_KDB, "--contract", "host.json"], 1),
        ([BEFORE_KDB, "absent.kdb", "--contract", "host.json"], 2),
        ([AFTER_KDB, "--contract", "partial.json"], 3),
        ([AFTER_KDB, "--contract", "partial.json", "--allow-undecided"], 0),
        ([BEFORE_KDB, "--contract", "host.json", "--accept", "accept.toml"], 0),
        ([AFTER_KDB, "--contract", "host.json", "--accept", "accept.toml"], 0),
        ([AFTER_KDB, "--contract", "host.json", "--accept", "accept.toml", "--strict"], 1),
    ],
)
def test_scan_exit_status_is_equal_in_every_format(kdbcheck, form, arguments, status):
    result = kdbcheck("scan", *arguments, "--format", form, "--jobs", 1)
    assert result.exit_code == status
    assert result.stdout


@pytest.mark.parametrize("form", FORMATS)
def test_scan_accepted_finding_shows_reason_in_every_format(kdbcheck, form):
    arguments = ["--contract", "host.json", "--accept", "accept.toml", "--format", form]
    assert "Known to us" in kdbcheck("scan", BEFORE_KDB, *arguments).stdout


def test_scan_invalid_accept_list_exits_2(kdbcheck, tmp_path):
    (tmp_path / "accept.toml").write_text(ACCEPT.replace("reason", "reasons"))
    result = kdbcheck("scan", AFTER_KDB, "--contract", "host.json", "--accept", "accept.toml")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "accept.toml, line 4: unknown key `reasons`" in result.stderr


def test_scan_output_format_follows_file_extension(kdbcheck, tmp_path):
    result = kdbcheck("scan", BEFORE_KDB, "--contract", "host.json", "-o", "scan.json")
    assert (result.exit_code, result.stdout) == (1, "")
    document = json.loads((tmp_path / "scan.json").read_text())
    jsonschema.validate(
        document, json.loads((get_schemas_directory() / "scan.schema.json").read_text())
    )
    assert document["files"][0]["summary"]["stale"] == 2


def test_scan_suggested_commands_repair_file(kdbcheck, tmp_path):
    path = write_kdb(tmp_path / "it's here" / "gfx942.kdb.bz2", read_rows(BEFORE_KDB))
    report = kdbcheck("scan", path, "--contract", "host.json").stdout.replace("\\\n", "")
    commands = dict.fromkeys(re.findall(r"^ {13}kdbcheck (.*)", report, re.MULTILINE))
    rebuild, prune = (shlex.split(command) for command in commands)
    # A contract contains no source to compile.
    assert rebuild == ["rebuild", str(path), "--source", "MIOPEN_CHECKOUT", "-o", "rebuilt/"]
    assert kdbcheck(*prune).exit_code == 0
    assert kdbcheck("scan", prune[-1], "--contract", "host.json").exit_code == 0


@pytest.mark.parametrize("form", FORMATS)
def test_scan_unsafe_keys_are_escaped_in_every_format(kdbcheck, tmp_path, form):
    name = UNSAFE_TEXT.replace("\udcff", "")
    row = replace(read_rows(AFTER_KDB)[0], name=f"{name}.cl.o", options=name)
    path = write_kdb(tmp_path / "a\x1b[2J<b>\n" / "gfx942.kdb", [row])
    output = kdbcheck("scan", path, "--contract", "host.json", "--format", form).stdout
    assert "alert(1)" in output
    assert output.replace("\n", "").isprintable()
    assert "\n::error::injected" not in output
    if form == "junit":
        assert ElementTree.fromstring(output).find(".//script") is None


def test_scan_real_kdb_mismatch_is_reported_as_one_group(kdbcheck, real_kdb, miopen_git):
    scan = ["scan", real_kdb, "--source", miopen_git, "--rev", "c96417364"]
    report = kdbcheck(*scan).stdout
    assert re.findall(r"^error\S* \w+", report, re.M) == ["error[argument-mismatch] naive_conv"]
    assert re.search(r"the pointer at offset 16 .*receives `alpha", report)
    assert re.search(r"^ +24 +in_strides +40 bytes +\+ beta", report, re.M)
    assert max(map(len, report.splitlines())) <= 100
    results = json.loads(kdbcheck(*scan, "--format", "sarif").stdout)["runs"][0]["results"]
    (error,) = (result for result in results if result["level"] == "error")
    artifact = error["locations"][0]["physicalLocation"]["artifactLocation"]
    assert artifact["uri"] == "src/solver/conv_direct_naive_conv.cpp"


def test_scan_missing_contract_is_reported_once_and_fails_every_family(kdbcheck):
    scan = ("scan", AFTER_KDB, "--rocm", "99.0.0")
    assert kdbcheck(*scan).stdout.count("The row was not checked") == 1
    assert kdbcheck(*scan, "--format", "junit").stdout.count('<error type="undecided"') == 5


def test_scan_report_to_file_prints_summary_to_stderr(kdbcheck, tmp_path):
    result = kdbcheck("scan", BEFORE_KDB, "--source", SOURCE, "-o", tmp_path / "report.xml")
    assert result.stdout == ""
    assert result.stderr == f"Wrote {tmp_path / 'report.xml'}. Failed: 1 error.\n"
