import pytest

from kdbcheck.rocm.compiler.toolchain import find_toolchains
from kdbcheck.rocm.machine import Machine
from kdbcheck.support.errors import KdbcheckError
from tests.helpers.processes import posix_only

pytestmark = posix_only

ROCM = ("llvm/bin/clang", "llvm/bin/ld.lld", "include/hip/hip_runtime.h", "amdgcn/bitcode/ockl.bc")


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch(0o755)
    return directory


@pytest.fixture
def machine(tmp_path):
    path = create_files(tmp_path / "usr/bin", "clang-9", "clang-19", "clang-20", "clang-format-21")
    create_files(path, "ld.lld-9", "ld.lld-19")
    return Machine({"PATH": str(path)}, tmp_path)


def test_toolchains_list_newest_clang_with_linker_first(machine):
    clang_names = [toolchain.clang.name for toolchain in find_toolchains(machine)]
    assert clang_names == ["clang-19", "clang-9", "clang-20"]


def test_toolchains_list_host_rocm_before_rocm_path_and_path(machine, tmp_path):
    beside, named = (
        create_files(tmp_path / "beside", *ROCM),
        create_files(tmp_path / "named", *ROCM),
    )
    machine.environment["ROCM_PATH"] = str(named)
    first, second, third, *_ = find_toolchains(machine, host_prefix=beside)
    for toolchain, prefix in ((first, beside), (second, named)):
        assert toolchain.clang == prefix / "llvm/bin/clang"
        assert toolchain.hip_headers == prefix / "include"
        assert toolchain.device_libraries == prefix / "amdgcn/bitcode"
    assert (third.clang.name, third.hip_headers) == ("clang-19", beside / "include")


@pytest.mark.parametrize("name", ["rocm", "rocm/llvm/bin", "rocm/llvm/bin/clang"])
def test_explicit_compiler_is_only_toolchain_and_has_its_headers(machine, tmp_path, name):
    create_files(tmp_path / "rocm", *ROCM)
    (toolchain,) = find_toolchains(machine, tmp_path / name)
    assert toolchain.hip_headers == tmp_path / "rocm/include"


def test_device_libraries_of_newer_llvm_are_skipped(machine, tmp_path):
    for major in (17, 21):
        create_files(tmp_path / "usr", f"lib/llvm-{major}/lib/clang/{major}/amdgcn/bitcode/ockl.bc")
    assert "llvm-17" in find_toolchains(machine)[0].device_libraries.parts


def test_explicit_compiler_missing_raises(machine, tmp_path):
    with pytest.raises(KdbcheckError, match="clang-99 is not there"):
        find_toolchains(machine, tmp_path / "clang-99")
