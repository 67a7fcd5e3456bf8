import bz2

import pytest

from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.kdb.store.keys import parse_options
from kdbcheck.model.contract.json.document import dump_contract, parse_contract
from kdbcheck.model.contract.model import Contract
from kdbcheck.source.kernels import CReader, read_kernel_files
from kdbcheck.source.repository.tree import open_tree
from kdbcheck.support.cache import Cache
from tests.helpers import AFTER_KDB, SOURCE, make_history, read_rows, run_git

FILES = {
    "a.cl": '// é\n#include "one.h"\n__kernel void a(T x) { secret(); }\n',
    "b.cl": "__kernel void b(int x) {}\n",
    "one.h": '#include "two.h"\n',
    "sub/two.h": "#define T int\n",
}


def count_verified_kernels(files, rows):
    """Assert that each row's binary matches its source, and return the kernel count."""
    files = parse_contract(dump_contract(Contract(kernel_files=files)), "test").kernel_files
    count = 0
    for row in rows:
        options = parse_options(row.options)
        file = files[row.name.removesuffix(".o")]
        kernel_set = file.evaluate(dict(options.defines), processor=options.processor)
        built = read_binary(row.code).objects[0].kernels
        assert kernel_set.complete
        assert {name: kernel.signature.layout for name, kernel in kernel_set.kernels.items()} == {
            kernel.name: kernel.signature.layout for kernel in built
        }
        count += len(built)
    return count


def test_fixture_source_signatures_match_clang_binaries():
    files = read_kernel_files(open_tree(SOURCE), Cache())
    assert count_verified_kernels(files, read_rows(AFTER_KDB)) > 7


def test_real_source_signatures_match_real_kdb(miopen_git, real_kdb, tmp_path):
    (tmp_path / "real.kdb").write_bytes(bz2.decompress(real_kdb.read_bytes()))
    files = read_kernel_files(open_tree(miopen_git, "e7cc58af1"), Cache())
    assert count_verified_kernels(files, read_rows(tmp_path / "real.kdb")) == 540


def test_monorepo_revision_equals_its_checkout(tmp_path):
    history = make_history(tmp_path / "repo", prefix="projects/miopen")
    files = read_kernel_files(open_tree(history.folder, history.after), Cache())
    assert files == read_kernel_files(open_tree(history.folder), Cache())
    for file in files.values():
        assert file.path.startswith("projects/miopen/src/kernels/")
        assert {definition.source.path for definition in file.definitions} == {file.path}


def test_blob_missing_from_partial_copy_is_unknown(tmp_path):
    history = make_history(tmp_path / "repo")
    blob = run_git(history.folder, "rev-parse", "HEAD:src/kernels/transpose.cpp").strip()
    loose = history.folder / ".git" / "objects" / blob[:2] / blob[2:]
    loose.chmod(0o600)
    loose.unlink()
    files = read_kernel_files(open_tree(history.folder, "HEAD"), Cache())
    assert (files["transpose.cpp"].digest, files["transpose.cpp"].names_complete) == ("", False)
    assert files["ScaleTensor.cl"].names_complete


def test_duplicate_file_names_are_unknown(kernel_files):
    files = kernel_files({"b.cl": FILES["b.cl"], "other/b.cl": "__kernel void b(long x) {}"})
    assert not files["b.cl"].get_variants()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_kernel_files_in_any_encoding_or_line_ending_are_equal(kernel_files, encoding):
    saved = {name: text.replace("\n", "\r\n").encode(encoding) for name, text in FILES.items()}
    assert kernel_files(FILES) == kernel_files(saved)


def test_file_digest_covers_includes(kernel_files):
    before, after = kernel_files(FILES), kernel_files({"sub/two.h": "#define T int // new\n"})
    assert before["a.cl"].digest != after["a.cl"].digest
    assert before["b.cl"].digest == after["b.cl"].digest


def test_contract_contains_no_source_text(kernel_files):
    assert "secret" not in dump_contract(Contract(kernel_files=kernel_files(FILES)))


@pytest.mark.parametrize(
    ("change", "read_again"),
    [
        ({}, []),
        ({"b.cl": "__kernel void b(long x) {}"}, ["b.cl"]),
        ({"sub/two.h": "#define T long"}, ["a.cl"]),
        ({"two.h": "#define T char // nearer than the other"}, ["a.cl"]),
        ({"../comgr.cpp": '"-DT=1"'}, ["a.cl", "b.cl"]),
    ],
)
def test_cache_rereads_only_changed_files(kernel_files, tmp_path, monkeypatch, change, read_again):
    cache = Cache(tmp_path / "cache")
    kernel_files(FILES, cache)
    fresh, seen, read = kernel_files(change), [], CReader.read

    def record_read(reader, path, *rest):
        seen.append(path.rpartition("/")[2])
        return read(reader, path, *rest)

    monkeypatch.setattr(CReader, "read", record_read)
    assert kernel_files({}, cache) == fresh
    assert seen == read_again
