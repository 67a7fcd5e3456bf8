"""Debian's MIOpen and HIP's own headers, in the root that `MIOPEN_ROOT` names."""

import gzip
import json
import re
from dataclasses import replace

import pytest

from kdbcheck.rocm.library.read import open_library
from kdbcheck.tools.dry_run.workload import DATA_TYPES, LAYOUTS
from tests.helpers import read_rows, write_kdb
from tests.helpers.files import FIXTURES
from tests.helpers.root import DRIVER, KDBCHECK, LIBRARY, run_in_root

RESNET = "usr/share/doc/libmiopen1-tests/perf_models/perf_models/Resnet50_v1.5_FP16_BS128.txt.gz"
SMALL = "-n 2 -c 8 -H 8 -W 8 -k 4"
CONVOLUTIONS = [
    f"convfp16 {SMALL} -p 1 -q 1 -g 2 -b 1",
    f"convfp16 {SMALL} -u 2 -v 2 -m trans -Y 1 -X 1",
    f"convfp16 {SMALL} --in_d 4 --spatial_dim 3 -F 1",
    f"convfp16 {SMALL} -I NHWC -f NHWC -O NHWC",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("debian")


@pytest.fixture(scope="module")
def inside(miopen_root, folder):
    def run_command(*command):
        variables = {"KDBCHECK_CACHE_DIR": folder / "cache", "HOME": folder / "home"}
        return run_in_root(miopen_root, *command, visible=[folder], env=variables)

    return run_command


@pytest.fixture(scope="module")
def dry_run(inside, folder):
    def run_dry_run(*arguments):
        result = inside(*KDBCHECK, "dry-run", "--arch", "gfx942", "--format", "json", *arguments)
        assert result.stdout, result.stderr
        assert not (folder / "home").exists()
        return {**json.loads(result.stdout), "output": result.stderr}

    return run_dry_run


@pytest.fixture(scope="module")
def resnet(dry_run, folder):
    report = dry_run("--problems", f"/{RESNET}", "--save", folder / "resnet.kdb")
    assert (report["exit_status"], report["findings"]) == (0, [])
    return folder / "resnet.kdb"


def test_device_layouts_and_constants_match_hip_headers(inside, dry_run, folder, miopen_root):
    clang = max(miopen_root.glob("usr/bin/clang-[0-9]*")).name  # The root may have no `cc`.
    source, program = FIXTURES / "runtime/layouts.c", folder / "layouts"
    build_result = inside(clang, "-D__HIP_PLATFORM_AMD__", source, "-lamdhip64", "-o", program)
    assert build_result.returncode == 0, build_result.stderr
    assert dry_run("--cus", "228", program)["output"].startswith("gfx942:sramecc+:xnack- 228\n")


def test_client_constants_match_miopen_header(miopen_root):
    header = (miopen_root / "usr/include/miopen/miopen.h").read_text()
    values = {name: int(value) for name, value in re.findall(r"\bmiopen(\w+) +=\s+(\d+),", header)}
    assert {name: values[f"Tensor{name}"] for name in LAYOUTS} == LAYOUTS
    names = "Half Float Int32 Int8 BFloat16 Double Float8 BFloat8 Int64"
    assert [values[name] for name in names.split()] == [*DATA_TYPES.values()]


def test_dry_run_resnet_reports_only_deleted_row_as_missing(miopen_root, dry_run, resnet, folder):
    report = dry_run("--problems", f"/{RESNET}", "--kdb", resnet)
    deleted_row, *others = rows = read_rows(resnet)
    assert (report["exit_status"], report["summary"]["found"]) == (0, len(rows))
    commands = gzip.decompress((miopen_root / RESNET).read_bytes()).splitlines()
    assert report["summary"]["problems"] == len(commands)

    report = dry_run("--problems", f"/{RESNET}", "--kdb", write_kdb(folder / "cut.kdb", others))
    assert [(f["rule"], f"{f['kernel_file']}.o", f["options"]) for f in report["findings"]] == [
        ("missing-row", deleted_row.name, deleted_row.options)
    ]


def test_client_lookup_keys_match_driver(dry_run, resnet, folder):
    problems_path, saved = folder / "small.txt", folder / "small.kdb"
    problems_path.write_text("\n".join(CONVOLUTIONS))
    client_report = dry_run("--problems", problems_path, "--kdb", resnet, "--save", saved)
    # The second time, MIOpen has a user find-db.
    script = " && ".join(f"{DRIVER} {command} -V 0 -i 1" for command in CONVOLUTIONS * 2)
    driver_report = dry_run("--kdb", saved, "--", "sh", "-c", script)
    assert {finding["rule"] for finding in client_report["findings"]} == {"missing-row"}
    assert (driver_report["findings"], driver_report["summary"]["found"]) == (
        [],
        len(client_report["lookups"]),
    )


def test_dry_run_row_without_alpha_and_beta_fails(miopen_root, inside, dry_run, resnet, folder):
    # A first run looks up the shorter of the two keys.
    naive = [row for row in read_rows(resnet) if row.name == "naive_conv.cpp.o"]
    row = min(naive, key=lambda candidate: len(candidate.options))
    library = open_library(miopen_root / LIBRARY)
    for name in library.header_names:
        (folder / name).write_bytes(library.read(name))
    # Remove `alpha` and `beta` from the kernels' parameters, and pass constants instead.
    text = library.read("naive_conv.cpp").decode()
    text, count = re.subn(r"double (alpha|beta), *\\", r"\\", text)
    text = re.sub(r"\b(alpha|beta), *\\", r"1.0, \\", text)
    assert count
    (folder / "old.cpp").write_text(text)
    options = [option for option in row.options.split() if option.startswith("-D")]
    flags = ["-x", "hip", "--offload-arch=gfx942", "--cuda-device-only", "-std=c++17", "-w", "-O1"]
    build_result = inside(
        "clang++-21", *flags, *options, folder / "old.cpp", "-o", folder / "old.co"
    )
    assert build_result.returncode == 0, build_result.stderr
    rows = [other_row for other_row in read_rows(resnet) if other_row != row]
    stale = write_kdb(
        folder / "old.kdb", [replace(row, code=(folder / "old.co").read_bytes()), *rows]
    )

    command = (DRIVER, "convfp16", *SMALL.split(), "-y", 1, "-x", 1, "-F", 1, "-V", 0, "-i", 1)
    (finding,) = dry_run("--kdb", stale, "--", *command)["findings"]
    assert finding["kernel"].startswith("naive_conv_ab_")
    expected_message = (
        "`p_out` receives 0x3FF0000000000000, which is no allocation (as a double, 1.0)"
    )
    assert expected_message in finding["message"]
    assert dry_run("--kdb", resnet, "--", *command)["exit_status"] == 0
