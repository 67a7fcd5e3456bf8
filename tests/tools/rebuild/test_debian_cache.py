"""A cache that Debian's MIOpen wrote, in the root that `MIOPEN_ROOT` names."""

import json

from tests.helpers import read_rows
from tests.helpers.root import DRIVER, KDBCHECK, run_in_root

# One builds OpenCL kernels, and the other a HIP kernel.
OPERATIONS = ("activ -n 2 -c 4 -H 8 -W 8", "rope")


def test_driver_loads_rebuilt_rows_without_compiling(miopen_root, tmp_path):
    def run_kdbcheck(*arguments):
        variables = {"KDBCHECK_CACHE_DIR": tmp_path / "cache", "HOME": tmp_path}
        result = run_in_root(miopen_root, *KDBCHECK, *arguments, visible=[tmp_path], env=variables)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    commands = "; ".join(f"{DRIVER} {operation} -V 0 -i 1" for operation in OPERATIONS)
    dry_run, workload = ("dry-run", "--arch", "gfx942"), ("--", "sh", "-ec", commands)
    old, new = tmp_path / "old.kdb", tmp_path / "gfx942.kdb"
    run_kdbcheck(*dry_run, "--save", old, *workload)
    rows = read_rows(old)
    assert {row.name.split(".")[1] for row in rows} == {"cl", "cpp"}

    scan = json.loads(
        run_kdbcheck("scan", old, "--library", "/usr", "--recompile", "--format", "json")
    )
    assert scan["files"][0]["recompile"]["identical"] == len(rows)
    assert len(list((tmp_path / "cache/builds").iterdir())) == len(rows)

    assert "copied 0" in run_kdbcheck("rebuild", old, "--library", "/usr", "--all", "-o", new)
    run = json.loads(run_kdbcheck(*dry_run, "--kdb", new, "--format", "json", *workload))
    assert (run["summary"]["found"], run["summary"]["missing"]) == (len(rows), 0)
