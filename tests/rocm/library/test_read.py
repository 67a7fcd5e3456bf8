import shutil
import struct
import subprocess

import pytest

from kdbcheck.rocm.library.read import open_library, read_library_version
from kdbcheck.support.cache import Cache
from kdbcheck.support.errors import KdbcheckError
from tests.helpers.library import build_library, erase_symbols, read_embedded_files
from tests.helpers.tools import require_tool

# Compilers encode short names as immediates, and linkers merge a name into one that ends in it.
EDGE_CASE_NAMES = (
    "a.cl",
    "fft.cl",
    "conv.cpp",
    "naive_conv.cpp",
    "x.h",
    "fifteen_let.hpp",
    "w" * 70 + ".s",
)
FILES = read_embedded_files() | {
    name: f"// This is {name}.\n// It is here for the sake of its name.\n".encode()
    for name in EDGE_CASE_NAMES
}
AARCH64 = struct.pack("<H", 183)


def read_library_files(path):
    library = open_library(path)
    assert library.complete
    return {name: library.read(name) for name in library.names}


def get_open_error(path):
    with pytest.raises(KdbcheckError) as error:
        open_library(path)
    return str(error.value)


def set_machine_aarch64(path):
    data = path.read_bytes()
    path.write_bytes(data[:18] + AARCH64 + data[20:])
    return path


@pytest.mark.parametrize("form", ["list", "calls"])
@pytest.mark.parametrize("optimize", ["-O0", "-O3"])
@pytest.mark.parametrize("compiler", ["g++", "clang"])
def test_open_library_with_or_without_symbols_reads_all_files(tmp_path, compiler, optimize, form):
    options = {"files": FILES, "compiler": compiler, "optimize": optimize, "form": form}
    exported = build_library(tmp_path / "exported", **options)
    stripped = build_library(tmp_path / "stripped", stripped=True, **options)
    through_got = erase_symbols(exported, tmp_path / "blanked.so")
    assert b"MIOPEN_KERNEL_" not in stripped.read_bytes() + through_got.read_bytes()
    assert (
        read_library_files(exported)
        == read_library_files(stripped)
        == read_library_files(through_got)
        == FILES
    )


@pytest.mark.parametrize(("optimize", "form"), [("-O0", "calls"), ("-O3", "list")])
@pytest.mark.parametrize("offset", [0, 3], ids=["start of a name", "inside a name"])
def test_open_library_with_size_equal_to_name_address_pairs_all_files(
    tmp_path, optimize, form, offset
):
    def find_name_address(path):
        # In these libraries, the address of read-only data equals its file offset.
        return path.read_bytes().index(EDGE_CASE_NAMES[-1].encode()) + offset

    options = {"optimize": optimize, "form": form, "stripped": True}
    address = find_name_address(build_library(tmp_path, files=FILES, **options))
    files = FILES | {"a.cl": FILES["a.cl"].ljust(address)}
    library = build_library(tmp_path, files=files, **options)
    assert find_name_address(library) == len(files["a.cl"])
    assert read_library_files(library) == files


def test_open_library_with_packed_relocations_pairs_all_files(tmp_path):
    require_tool("ld.lld-19")
    # Without relaxation, the code loads each text's address from a relocated slot.
    flags = ("-fuse-ld=lld", "-Wl,--pack-dyn-relocs=relr,--no-relax")
    library = build_library(tmp_path, files=FILES, compiler="clang", stripped=True, flags=flags)
    assert b".relr.dyn" in library.read_bytes()
    assert read_library_files(library) == FILES


@pytest.mark.parametrize(("optimize", "form"), [("-O0", "list"), ("-O3", "calls")])
def test_open_library_dll_reads_all_files(tmp_path, optimize, form):
    options = {"compiler": "mingw", "optimize": optimize, "form": form, "stripped": True}
    dll = build_library(tmp_path, files=FILES, **options)
    assert read_library_files(dll) == FILES
    assert read_library_version(dll) == "1.0.0.abc"
    dll.write_bytes(dll.read_bytes()[:5000])
    assert "truncated or damaged" in get_open_error(dll)


@pytest.mark.parametrize("stripped", [False, True])
def test_open_library_with_older_string_map_reads_all_files(tmp_path, stripped):
    options = {"optimize": "-O3", "form": "strings", "stripped": stripped}
    library = build_library(tmp_path, files=FILES, **options)
    assert b"fft.cl\0" not in library.read_bytes()  # The name is in the code alone.
    assert read_library_files(library) == FILES


@pytest.mark.parametrize("stripped", [False, True])
def test_open_library_with_size_including_nul_reads_all_files(tmp_path, stripped):
    assert (
        read_library_files(build_library(tmp_path, files=FILES, incbin=True, stripped=stripped))
        == FILES
    )


def test_open_library_ignores_name_with_another_extension(tmp_path):
    stray = 'extern "C" const char* miopenStray() { return "transpose.cl"; }'
    assert read_library_files(build_library(tmp_path, files=FILES, extra_code=stray)) == FILES


@pytest.mark.parametrize("form", ["list", "calls"])
@pytest.mark.parametrize(
    "name", ["ScaleTensor.cl", "gemm_wrw_tile64.s", "conv.cpp", EDGE_CASE_NAMES[-1]]
)
def test_open_library_with_unreadable_name_pairs_others_correctly(tmp_path, name, form):
    path = build_library(tmp_path, files=FILES, form=form, stripped=True)
    path.write_bytes(path.read_bytes().replace(b"\0" + name.encode(), b"\0" + b"?" * len(name)))
    library = open_library(path)
    assert not library.complete
    assert name not in library.names
    assert library.names and all(
        library.read(file_name) == FILES[file_name] for file_name in library.names
    )


def test_open_library_with_unordered_entries_never_mispairs(tmp_path):
    options = {"optimize": "-O3", "form": "views", "stripped": True}
    library = open_library(build_library(tmp_path, files=FILES, **options))
    assert not library.complete
    assert all(library.read(name) == FILES[name] for name in library.names)


def test_open_library_with_text_in_wrong_language_discards_map(tmp_path):
    files = FILES | {"fft.cl": FILES["gemm_fwd_tile64.s"]}
    library = open_library(build_library(tmp_path, files=files, stripped=True))
    assert not library.complete
    assert set(library.names) == set(library.header_names)


def test_open_library_for_another_cpu_requires_symbols(tmp_path):
    assert (
        read_library_files(set_machine_aarch64(build_library(tmp_path / "a", files=FILES))) == FILES
    )
    stripped = set_machine_aarch64(build_library(tmp_path / "b", files=FILES, stripped=True))
    assert "stripped library for AArch64, and only x86-64" in get_open_error(stripped)


def test_open_library_split_build_reads_private_library(tmp_path):
    private = build_library(tmp_path, files=FILES, stripped=True, name="libMIOpen_private.so.1")
    public = tmp_path / "libMIOpen.so.1"
    link = [require_tool("g++"), "-shared", "-Wl,--no-as-needed", private, "-o", public]
    subprocess.run(link, check=True)
    assert (open_library(public).path, read_library_files(public)) == (private, FILES)
    assert read_library_version(public) == "1.0.0.abc"
    private.unlink()
    assert "keeps its kernels in libMIOpen_private.so.1, which is not beside it" in get_open_error(
        public
    )


GET_VERSION = """extern "C" int miopenGetVersion(long* a, long* b, long* c)
{ if(a) *a = 3; if(b) *b = 5; if(c) *c = 0; return 0; }"""


@pytest.mark.parametrize(
    ("logged", "code", "version"),
    [
        ("3.4.0.", GET_VERSION, "3.4.0."),
        ("3.5.1.0a1b-dirty", "", "3.5.1.0a1b-dirty"),
        (None, GET_VERSION, "3.5.0"),
        (None, "", None),
    ],
)
def test_library_version_comes_from_banner_or_function(tmp_path, logged, code, version):
    path = build_library(tmp_path, files=FILES, version=logged, extra_code=code)
    assert read_library_version(path) == open_library(path).version == version


def test_open_library_after_replacement_bypasses_cache(tmp_path):
    cache = Cache(tmp_path / "cache")
    path = build_library(tmp_path, files=FILES)
    first = open_library(path, cache)
    assert open_library(path, cache).spans == first.spans
    build_library(tmp_path, files=FILES | {"a.cl": b"// Longer.\n" * 99})
    assert open_library(path, cache).read("a.cl") == b"// Longer.\n" * 99
    with pytest.raises(KdbcheckError, match="changed while it was read"):
        first.read("a.cl")


@pytest.mark.parametrize("kept", [0.001, 0.5, 0.99])
def test_open_library_truncated_file_is_rejected(tmp_path, kept):
    path = build_library(tmp_path, files=FILES)
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * kept)])
    assert "is truncated or damaged. Copy or install it again" in get_open_error(path)
    assert read_library_version(path) is None


def test_open_library_non_miopen_file_is_rejected(tmp_path):
    path = tmp_path / "libMIOpen.so"
    assert "does not exist" in get_open_error(path)
    path.touch()
    assert "is empty" in get_open_error(path)
    path.write_text("INPUT(libMIOpen.so.1)")
    assert "is not a shared library" in get_open_error(path)
    shutil.copy(require_tool("git"), path)
    assert "is not MIOpen" in get_open_error(path)
