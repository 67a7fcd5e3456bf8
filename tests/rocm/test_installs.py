"""The installs of a mock machine, as `doctor` reports them."""

import shutil

import pytest

from tests.helpers import BEFORE_KDB


@pytest.mark.parametrize(
    ("variable", "value"),
    [("ROCM_PATH", ""), ("CONDA_PREFIX", ""), ("LD_LIBRARY_PATH", "lib"), ("PATH", "bin")],
)
def test_install_named_by_environment_variable_is_found(site, variable, value):
    site.install_rocm(directory="apps/rocm")
    site.write_file("apps/rocm/bin/rocminfo", "")
    assert site.run_doctor().document["installs"] == []
    site.environment[variable] = str(site.root / "apps/rocm" / value)
    assert [install["rocm"] for install in site.run_doctor().document["installs"]] == ["6.2.0"]


def test_install_with_only_version_header_is_identified(site):
    site.write_file("usr/share/miopen/db/gfx942.kdb", BEFORE_KDB.read_bytes())
    parts = {"MAJOR": 3, "MINOR": "02", "PATCH": 0, "TWEAK": "abc-dirty"}
    header = "".join(f"#define MIOPEN_VERSION_{part} {n}\r\n" for part, n in parts.items())
    site.write_file("usr/include/miopen/version.h", header)
    report = site.run_doctor()
    assert report.document["installs"][0]["miopen"] == "3.2.0.abc-dirty"
    assert report.found == [("stale-rows", "error")]


@pytest.mark.parametrize(
    ("version", "hip", "rocm"),
    [
        ("2.5.0+rocm6.2", "6.2.41133-dd7f95766", "6.2"),
        ("2.6.0+rocm6.2.4", "6.2.41134-65d174c3e", "6.2.4"),
        ("2.3.0a0+git96dd291", "6.1.40091-a8dbc0c19", "6.1"),
    ],
)
def test_pytorch_wheel_is_found_without_import(site, version, hip, rocm):
    site.install_torch(version, hip)
    (install,) = site.run_doctor().document["installs"]
    assert (install["kind"], install["torch"], install["rocm"]) == ("pytorch", version, rocm)


def test_pytorch_without_miopen_is_not_install(site):
    torch = site.install_torch("2.5.0+cpu", None).parents[3]
    shutil.rmtree(torch / "lib")
    shutil.rmtree(torch / "share")
    assert site.run_doctor().document["installs"] == []
