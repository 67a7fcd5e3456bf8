"""The launches of a few lines of host C++."""

import hashlib
from dataclasses import dataclass

from kdbcheck.model.signature.model import ArgKind
from kdbcheck.source.extract import read_launches
from kdbcheck.source.repository.tree import SourceTree
from kdbcheck.support.cache import Cache

PROBLEM = """
struct Problem { int n; bool Is2d() const { return rank == 2; } int rank; miopenDataType_t type; };
struct Params { const void* x; void* y; double alpha; size_t count; int mode; };
"""


class MemoryTree(SourceTree):
    def __init__(self, files, prefix=""):
        self.files = {path: code.encode() for path, code in files.items()}
        super().__init__(prefix, files)

    def get_content_id(self, path):
        return hashlib.sha1(self.files[path]).hexdigest()

    def read_bytes(self, paths):
        return ((path, self.files[path]) for path in paths)


def format_sizes(signature):
    """Format `signature` like `p 4 8`: a pointer, then values of four and eight bytes."""
    return " ".join("p" if arg.kind is ArgKind.POINTER else str(arg.size) for arg in signature.args)


@dataclass
class HostLaunches:
    launches: tuple
    coverage: object

    @property
    def resolved(self):
        """Each kernel with its formatted argument sizes. Asserts that no site is unresolved."""
        assert self.reasons == []
        return {(launch.kernel, format_sizes(launch.signature)) for launch in self.launches}

    @property
    def reasons(self):
        return [site.reason for site in self.coverage.unresolved]

    @property
    def only(self):
        assert self.reasons == []
        (launch,) = self.launches
        return launch


def read_host(code, cache=None, **extra_files):
    """Read the launches of the C++ `code`.

    `extra_files` are keyed by path, with `__` for each slash and `_hpp` for the extension.
    """
    files = {"src/solver/one.cpp": code}
    for name, text in extra_files.items():
        stem, _, extension = name.replace("__", "/").rpartition("_")
        files[f"src/{stem}.{extension}"] = text
    return HostLaunches(*read_launches(MemoryTree(files), cache or Cache()))


def make_solver_code(build="", invoke="k(params.x);", before=""):
    """Return C++ for a solver with kernel `K`; `build` may change `info`, `invoke` launches `k`."""
    return f"""{PROBLEM}{before}
    struct Solver {{ ConvSolution GetSolution(const Context&, const Problem& problem) const; }};
    ConvSolution Solver::GetSolution(const Context& context, const Problem& problem) const {{
        ConvSolution result;
        KernelInfo info;
        info.kernel_file = "k.cpp";
        info.kernel_name = "K";
        {build}
        result.construction_params.push_back(info);
        result.invoker_factory = [=](const std::vector<Kernel>& kernels) mutable {{
            return [=](const Handle& handle, const AnyInvokeParams& any) mutable {{
                const auto& params = any.CastTo<Params>();
                const auto k = handle.Run(kernels.back());
                {invoke}
            }};
        }};
        return result;
    }}
    """


def read_solver(build="", invoke="k(params.x);", before="", **extra_files):
    return read_host(make_solver_code(build, invoke, before), **extra_files)


def read_kernel_names(build, before=""):
    """Return the kernel names that `build` stores in `info`."""
    return {name for name, _ in read_solver(build, before=before).resolved}
