"""Logs of Debian's real MIOpenDriver, which runs on the simulated device."""

import pytest

from tests.helpers.root import DRIVER, KDBCHECK, run_in_root

LEVEL_6 = {"MIOPEN_LOG_LEVEL": 6, "MIOPEN_ENABLE_LOGGING_CMD": 1}
LOGGING = {
    "default": {},
    "level 6": LEVEL_6,
    "everything": {
        **LEVEL_6,
        "MIOPEN_ENABLE_LOGGING": 1,
        "MIOPEN_ENABLE_LOGGING_MPMT": 1,
        "MIOPEN_ENABLE_LOGGING_ELAPSED_TIME": 1,
    },
}
COMMANDS = ["activ -n 2 -c 4 -H 8 -W 8", "bnorm -n 4 -c 4 -H 8 -W 8 -m 1 -F 2"]


@pytest.mark.parametrize("logging", LOGGING)
def test_triage_successful_real_driver_run_returns_no(triage, miopen_root, tmp_path, logging):
    log = tmp_path / "driver.log"
    script = " && ".join(f'{DRIVER} {command} -V 0 -i 1 >> "$0" 2>&1' for command in COMMANDS)
    variables = {"KDBCHECK_CACHE_DIR": tmp_path / "cache", "HOME": tmp_path, **LOGGING[logging]}
    command = (*KDBCHECK, "dry-run", "--arch", "gfx942", "--", "sh", "-c", script, log)
    result = run_in_root(miopen_root, *command, visible=[tmp_path], env=variables)
    assert "Error [ValidateGcnAssemblerImpl]" in log.read_text(), result.stdout + result.stderr
    diagnosis = triage(log)
    assert (diagnosis["cache_at_fault"], diagnosis["failed"]) == ("no", False)
    assert {fault["role"] for fault in diagnosis["faults"]} == {"warning"}
    assert (diagnosis["summary"]["compiled"] > 0) == (logging != "default")
