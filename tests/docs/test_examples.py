"""The scans that the README and the guides show match the actual output."""

import re
import shutil

from tests.helpers import BEFORE_KDB, FIXTURES, SOURCE
from tests.helpers.files import ROOT
from tests.helpers.manual import find_code_blocks, get_section, read_page


def test_readme_first_scan_runs_in_clone(kdbcheck, tmp_path, monkeypatch):
    shutil.copytree(FIXTURES, tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)
    command = re.search(r"^kdbcheck (scan .*)", (ROOT / "README.md").read_text("utf-8"), re.M)[1]
    assert kdbcheck(*command.split()).exit_code == 1
    assert "5 compatible, 2 stale" in (tmp_path / "report.html").read_text("utf-8")


def test_guide_text_report_equals_current_output(kdbcheck, monkeypatch):
    monkeypatch.chdir(FIXTURES)
    text = get_section(read_page("guide/scan.md"), "Reading the report")
    command = re.search(r"This is `kdbcheck (.*?)`", text)[1]
    assert [kdbcheck(*command.split()).stdout] == find_code_blocks(text, "text")


def test_guide_accept_list_accepts_example_findings(kdbcheck, tmp_path):
    (tmp_path / "accept.toml").write_text(find_code_blocks(read_page("guide/ci.md"), "toml")[0])
    accept = ["--accept", tmp_path / "accept.toml", "--strict"]
    assert kdbcheck("scan", BEFORE_KDB, "--source", SOURCE, *accept).exit_code == 0
