"""Debian's own MIOpen as a host."""

import pytest

from kdbcheck import scan_kdbs
from kdbcheck.rocm.library.read import open_library
from tests.helpers import KdbRow, write_kdb
from tests.helpers.library import erase_symbols
from tests.helpers.root import DRIVER, KDBCHECK, LIBRARY, run_in_root

FLOAT = "-DMIOPEN_USE_FP16=0 -DMIOPEN_USE_FP32=1"
# A file, its key's defines, how it is compiled, and the last parameter of its first kernel.
HIP = (
    "MIOpenRoPE.cpp",
    f"{FLOAT} -DMIOPEN_USE_BFP16=0 -DINPUT_TYPE=float -DOUTPUT_TYPE=float",
    "-x hip -std=c++17 --cuda-device-only --cuda-gpu-arch=gfx942 -c",
    "rotary_numel",
)
OPENCL = (
    "MIOpenSubTensorOpWithScalarKernel.cl",
    # A complete key, so that the bundled contract of the release selects the row's launches.
    "-DSUBTENSOR_OP_WITH_SCALAR=SUBTENSOR_OP_WITH_SCALAR_SET -DMIOPEN_USE_FP16=0 "
    "-DMIOPEN_USE_FP16x4=0 -DMIOPEN_USE_FP16x8=0 -DMIOPEN_USE_FP32=1 -DMIOPEN_USE_INT8=0 "
    "-DMIOPEN_USE_BFP16=0 -DMIOPEN_USE_INT32=0 -DMIOPEN_USE_RNE_BFLOAT16=1 "
    "-DMIOPEN_FP8_IEEE_EXPONENT_BIAS=0 -DMIOPEN_FP8_CLIPPING=1 -DWORK_LENGTH_0=64",
    "-target amdgcn-amd-amdhsa -mcpu=gfx942 -cl-std=CL2.0 -cl-kernel-arg-info",
    "len0",
)
SMALL = "-n 4 -c 4 -H 8 -W 8"
OPERATIONS = [
    *(f"{name} {SMALL}" for name in ("activ", "lrn", "softmax", "tensorop")),
    *(f"bnorm {SMALL} -m {mode} -F 1 -s 1" for mode in (0, 1)),
    f"bnorm {SMALL} -m 0 -F 0 -b 1 -s 1",
    f"conv {SMALL} -k 8 -y 3 -x 3 -p 1 -q 1 -b 1",
    f"conv {SMALL} -k 8 -y 1 -x 1 -u 2 -v 2 -F 1",
    "rnn -n 4,4 -W 8 -H 8 -l 1 -k 2 -m lstm -F 1",
    *("adam", "cat", "ctc", "getitem", "glu", "groupnorm", "layernorm", "multimarginloss"),
    *("reducecalculation", "reduceextreme", "rope", "softmarginloss"),
]


@pytest.fixture(scope="module")
def blanked(miopen_root, tmp_path_factory):
    return erase_symbols(miopen_root / LIBRARY, tmp_path_factory.mktemp("lib") / "libMIOpen.so")


def compile_row(root, directory, case, edit):
    """Build a row from the library's source, with `edit` applied to the parameter's declaration."""
    name, defines, flags, parameter = case
    library = open_library(root / LIBRARY)
    for header in library.header_names:
        (directory / header).write_bytes(library.read(header))
    text = library.read(name).decode()
    end = text.index(f"{parameter})\n{{", text.index(" __global__ " if case is HIP else "__kernel"))
    start, end = text.rindex(",", 0, end), end + len(parameter)
    declaration = edit(text[start:end], parameter)
    local = "" if parameter in declaration else f"const int {parameter} = 1;"
    (directory / name).write_text(f"{text[:start]}{declaration})\n{{{local}{text[end + 3 :]}")
    clang = max(path.name for path in root.glob("usr/bin/clang-[0-9]*"))
    arguments = [
        *defines.split(),
        *flags.split(),
        "-O1",
        directory / name,
        "-o",
        directory / "row.o",
    ]
    process = run_in_root(root, clang, *arguments, visible=[directory])
    assert process.returncode == 0, process.stderr
    return KdbRow(f"{name}.o", f"{defines} -mcpu=gfx942", (directory / "row.o").read_bytes())


def test_debian_library_without_symbols_yields_same_files(miopen_root, blanked):
    by_symbols, by_code = open_library(miopen_root / LIBRARY), open_library(blanked)
    assert by_symbols.complete and by_code.complete and len(by_symbols.names) > 200
    assert (by_code.spans, by_code.version) == (by_symbols.spans, by_symbols.version)


def test_debian_cache_written_by_library_is_compatible(miopen_root, blanked, tmp_path):
    kdb = tmp_path / "gfx942.kdb"
    script = "; ".join(f"{DRIVER} {operation} -V 0 -i 1" for operation in OPERATIONS)
    command = [*KDBCHECK, "dry-run", "--arch", "gfx942", "--save", kdb, "--", "sh", "-c", script]
    process = run_in_root(miopen_root, *command, visible=[tmp_path], env={"HOME": tmp_path})
    assert kdb.exists(), process
    for library in (miopen_root, blanked):
        rows = scan_kdbs(kdb, library=library).files[0].rows
        assert len({row.kernel_file for row in rows}) >= 25
        assert {row.verdict for row in rows} == {"compatible"}


@pytest.mark.parametrize("case", [HIP, OPENCL], ids=["hip", "opencl"])
def test_debian_row_built_from_library_source_is_compatible(miopen_root, blanked, tmp_path, case):
    row = compile_row(miopen_root, tmp_path, case, lambda declaration, _: declaration)
    directory = tmp_path / ".cache/miopen" / open_library(blanked).version
    kdb = write_kdb(directory / "gfx942130.ukdb", [row])
    for library in (miopen_root, blanked):
        assert scan_kdbs(kdb, library=library).files[0].summary == {"compatible": 1}
    process = run_in_root(miopen_root, *KDBCHECK, "scan", kdb, visible=[tmp_path])
    assert (process.returncode, "1 compatible" in process.stdout) == (0, True), process


@pytest.mark.parametrize(
    ("case", "edit", "words"),
    [
        (OPENCL, lambda declaration, _: f"{declaration}, long extra", "drops `extra`"),
        (OPENCL, lambda *_: "", "`len0`"),
        (OPENCL, lambda _, name: f", long {name}", "`len0` from 8 bytes to 4 bytes"),
        # A HIP binary has no names, so a parameter that only it has is identified by its offset.
        (HIP, lambda declaration, _: f"{declaration}, int extra", "offset 48"),
        (HIP, lambda *_: "", "`rotary_numel`"),
        (HIP, lambda _, name: f", __int128 {name}", "`rotary_numel` from 16 bytes to 8 bytes"),
    ],
)
def test_debian_row_with_changed_parameter_is_stale(miopen_root, tmp_path, case, edit, words):
    kdb = write_kdb(tmp_path / "gfx942.kdb", [compile_row(miopen_root, tmp_path, case, edit)])
    result = scan_kdbs(kdb, library=miopen_root).files[0]
    assert result.summary == {"stale": 1}
    assert words in result.findings[0].message


def test_debian_library_finds_stale_rows_of_real_kdb(miopen_root, real_kdb):
    rows = scan_kdbs(real_kdb, library=miopen_root).files[0].rows
    assert [row.id for row in rows if row.verdict == "stale"] == [78, 81]
    assert {row.verdict for row in rows if row.kernel_file.endswith(".s.o")} == {"undecided"}
