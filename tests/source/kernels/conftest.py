import pytest

from kdbcheck.model.signature import ArgKind
from kdbcheck.source.kernels import read_kernel_files
from kdbcheck.source.repository.tree import DirectoryTree
from kdbcheck.support.cache import Cache


@pytest.fixture
def kernel_files(tmp_path):
    """Write files under src/kernels, and read the tree."""

    def read(files, cache=None):
        for name, text in files.items():
            path = tmp_path / "src" / "kernels" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_kernel_files(DirectoryTree(tmp_path, ""), cache or Cache())

    return read


@pytest.fixture
def takes():
    """Format each kernel's arguments under defines as "name@offset:size"; * marks a pointer."""

    def describe_signature(signature):
        return signature and " ".join(
            f"{'*' * (arg.kind is ArgKind.POINTER)}{arg.name}@{arg.offset}:{arg.size}"
            for arg in signature.args
        )

    def describe_kernels(file, processor=None, **defines):
        kernel_set = file.evaluate({k: str(v) for k, v in defines.items()}, processor=processor)
        return {
            name: describe_signature(kernel.signature)
            for name, kernel in kernel_set.kernels.items()
        }

    return describe_kernels
