"""The targets run without atheris, so that a broken target is detected between fuzzing runs."""

import sys

import pytest

from fuzz.targets import TARGETS

# A function of each parser. It must return a value: a call that rejects its input does not count.
PARSERS = {
    "objects": "metadata.read_kernels metadata_v2.read_kernels bundle.decompress_bundle "
    "code.read_machine_code",
    "databases": "read.read_binary read.read_sqlite_database",
    "libraries": "read.open_library",
    "traces": "recording._record_launch arguments.pack_arguments arguments.infer_passed_size",
    "logs": "reader.read_stream onednn.parse_onednn_line diagnosis.diagnose_run "
    "render.render_workload",
    "problems": "findkey.parse_find_key perfkey.parse_perf_key driver.parse_driver_command "
    "finddb.read_first_choices benchdnn.parse_benchdnn_command "
    "problems.read_problems read._parse_line_solvers",
    "settings": "load.load_accept_list dvc._read_pointer gpus._parse_topology_node "
    "versions.read_rocm_version versions.read_debian_version "
    "versions.read_miopen_version",
    "contracts": "document.load_contract bundle.load_bundle comparison.compare_contracts",
    "kernels": "records.read_record metadata.read_metadata",
    "host": "extract.read_launches cmake.find_kernel_path_prefixes",
}


@pytest.mark.parametrize("name", TARGETS)
def test_fuzz_seeds_reach_every_parser_and_truncated_seeds_do_not_crash(name):
    unreached = set(PARSERS[name].split())

    def record_return(frame, event, value):
        if event == "return" and value is not None:
            module = frame.f_globals.get("__name__", "").rpartition(".")[2]
            unreached.discard(f"{module}.{frame.f_code.co_name}")

    for seed in list(TARGETS[name].seeds()):
        sys.setprofile(record_return if unreached else None)
        try:
            TARGETS[name].run_input(seed)
        finally:
            sys.setprofile(None)
        TARGETS[name].run_input(seed[: len(seed) // 2])
    assert unreached == set()
