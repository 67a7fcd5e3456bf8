import pytest

from kdbcheck.kdb.store.database import open_kdb
from kdbcheck.rocm.compiler.model import BuildFailure
from kdbcheck.rocm.compiler.options import validate_options


@pytest.mark.parametrize(
    "options",
    [
        "-DMIOPEN_USE_FP16=1 -DFLAG -DEMPTY= -UOLD",
        "-DOP_TYPE=ReduceExtremeOp_t::Argmin -DLENGTHS=1,2,3 -DEPSILON=1e-05f -DSIGN=-1",
        "-Wa,-defsym,ROCM_METADATA_VERSION=5 -Wa,-defsym,pad=-1 -mcumode -mwavefrontsize64",
        "--std=c++14 -std=c++17 -O1 -Werror -Wno-cast-align -cl-std=CL1.2 -cl-denorms-are-zero",
        "-mllvm --amdgpu-spill-vgpr-to-agpr=0",
    ],
)
def test_key_options_used_by_miopen_pass_in_order(options):
    assert validate_options(f" {options}  -mcpu=gfx942") == tuple(options.split())


def test_key_options_in_other_syntax_are_translated_for_clang():
    options = "-D A=1 -Wf,-mcumode -mno-xnack -mcpu=gfx90a:xnack-"
    assert validate_options(options) == ("-DA=1", "-mcumode")


@pytest.mark.parametrize(
    "option",
    [
        *("-fplugin=p.so", "-fpass-plugin=p.so", "-Xclang", "@options", "other.cpp", "--config=c"),
        *("-o", "-oout", "-MFout", "-save-temps", "-I/usr", "-include", "-B.", "--ld-path=ld"),
        *("-Wl,-Map,out", "-Wp,-MD,out", "-Wa,-I,.", "-Wa,-defsym,A=1,-I,.", "-Wf,-fplugin=p.so"),
        *(
            "-mllvm",
            "-mllvm -load=p.so",
            "-mllvm -amdgpu-dump=out",
            "-D",
            '-DNAME="file"',
            "-DA=\0",
        ),
    ],
)
def test_key_option_outside_allowlist_is_rejected_by_name(option):
    failure = validate_options(f"-DA=1 {option}")
    assert isinstance(failure, BuildFailure)
    assert option.removeprefix("-Wf,") in failure.cause


def test_key_options_of_real_kdb_are_all_accepted(real_kdb):
    with open_kdb(real_kdb) as kdb:
        assert {type(validate_options(row.options)) for row in kdb.iter_rows()} == {tuple}
