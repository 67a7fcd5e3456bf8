import dataclasses
import os
import pkgutil
import re
import shutil
import subprocess
import sys

import pytest

import kdbcheck
from kdbcheck.check.host.request import HostRequest
from kdbcheck.cli import scan
from tests.cli.test_process_failures import EAGER_WORKERS
from tests.helpers import AFTER_KDB, BEFORE_KDB, SOURCE, make_history
from tests.helpers.files import ROOT

PAGE = (ROOT / "docs/reference/python.md").read_text("utf-8")


def test_scan_kdbs_returns_verdicts_per_file():
    result = kdbcheck.scan_kdbs(str(BEFORE_KDB), AFTER_KDB, source=SOURCE)
    stale = [[r.id for r in f.rows if r.verdict is kdbcheck.Verdict.STALE] for f in result.files]
    assert stale == [[1, 2], []]
    assert kdbcheck.exit_status(result) == 1


def test_scan_kdbs_without_paths_raises():
    with pytest.raises(kdbcheck.KdbcheckError, match="nothing to scan"):
        kdbcheck.scan_kdbs(rocm="6.2")


def test_exported_names_exist_and_load_lazily():
    assert all(hasattr(kdbcheck, name) for name in kdbcheck.__all__)
    script = "import sys, kdbcheck; print(*sorted(m for m in sys.modules if 'kdbcheck' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert [name for name in loaded if name.startswith("kdbcheck.")] == [
        "kdbcheck.support",
        "kdbcheck.support.version",
    ]


def test_exported_names_do_not_shadow_submodules():
    modules = {module.name for module in pkgutil.iter_modules(kdbcheck.__path__)}
    assert "api" in modules
    assert modules.isdisjoint(kdbcheck.__all__)


def test_python_reference_examples_run(tmp_path, monkeypatch):
    make_history(tmp_path / "MIOpen")
    shutil.copy(BEFORE_KDB, tmp_path)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)), {})
    assert "argument-mismatch" in (tmp_path / "report.sarif").read_text("utf-8")


def test_python_reference_lists_every_function():
    functions = [name for name in kdbcheck.__all__ if name[0].islower()]
    assert [name for name in functions if f"| `{name}(" not in PAGE] == []


def test_host_request_fields_all_have_cli_options():
    options = {parameter.name for parameter in scan.command.params}
    assert {field.name for field in dataclasses.fields(HostRequest)} <= options


def test_script_with_workers_runs_without_main_guard(tmp_path):
    script = tmp_path / "gate.py"
    script.write_text(
        "import sys, kdbcheck\n"
        f"{EAGER_WORKERS}\n"
        "print('started')\n"
        "result = kdbcheck.scan_kdbs(sys.argv[1], source=sys.argv[2], jobs=2, use_cache=False)\n"
        "print(kdbcheck.exit_status(result))\n"
    )
    environment = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, script, BEFORE_KDB, SOURCE]
    assert subprocess.check_output(command, env=environment, text=True).split() == ["started", "1"]


@pytest.mark.parametrize("archs", ["gfx90a:xnack-;GFX942", ["gfx90a", "gfx942"]])
def test_expect_arch_accepts_string_or_list(archs):
    result = kdbcheck.scan_kdbs(AFTER_KDB, source=SOURCE, expect_arch=archs)
    assert [finding.rule for finding in result.findings] == ["missing-architecture"]


def test_write_report_rejects_invalid_format_and_input_path(tmp_path):
    contract = tmp_path / "contract.json"
    derived = kdbcheck.derive_contract(source=SOURCE)
    with pytest.raises(kdbcheck.KdbcheckError, match="text or json"):
        kdbcheck.write_report(derived, format="html")
    kdbcheck.write_report(derived, contract)
    with pytest.raises(kdbcheck.KdbcheckError, match="overwrite an input"):
        kdbcheck.write_report(kdbcheck.diff_versions(contract, SOURCE), contract)


def test_scan_kdbs_unknown_keyword_raises():
    with pytest.raises(TypeError, match="sorce"):
        kdbcheck.scan_kdbs(AFTER_KDB, sorce=SOURCE)
