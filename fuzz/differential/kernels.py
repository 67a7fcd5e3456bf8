"""Compare the signatures that kdbcheck reads from kernel source with clang's metadata."""

import random
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from fuzz.differential.compiler import ComparisonResult, compile_valid_programs
from fuzz.differential.grammar import Program, generate_program, load_grammar
from kdbcheck.kdb.codeobject.model import Kernel
from kdbcheck.kdb.codeobject.read import read_binary
from kdbcheck.model.contract.kernel_source.kernel_set import KernelSet, SourceKernel
from kdbcheck.source.kernels import read_kernel_files
from kdbcheck.source.repository.tree import DirectoryTree
from kdbcheck.support.cache import Cache
from tests.helpers import SOURCE

PROCESSOR = "gfx942"
_TARGET_OPTIONS = ["--target=amdgcn-amd-amdhsa", f"-mcpu={PROCESSOR}", "-nogpulib", "-c"]
_HIP_OPTIONS = ["--cuda-device-only", "--no-gpu-bundle-output", f"--offload-arch={PROCESSOR}", "-c"]
# As HIP's own header defines it.
_LAUNCH_BOUNDS = "-D__launch_bounds__(n, ...)=__attribute__((amdgpu_flat_work_group_size(1, n)))"


def check_hip(seeds: range, directory: Path) -> Iterator[ComparisonResult]:
    defines = _generate_defines(seeds)
    options = [*_HIP_OPTIONS, "-std=c++17", "-nogpuinc", "-nogpulib", f"-I{SOURCE / 'extern'}"]
    options += [
        _LAUNCH_BOUNDS,
        *(f"-D{name}={value}" for name, value in defines.items()),
        "-x",
        "hip",
        "-",
    ]
    programs = _write_programs(("types", "hip"), seeds, directory, ".cpp")
    return _check_batches([programs], ".cpp", options, defines, directory)


def check_opencl(seeds: range, directory: Path) -> Iterator[ComparisonResult]:
    defines = _generate_defines(seeds)
    options = [
        *_TARGET_OPTIONS,
        "-cl-std=CL2.0",
        *(f"-D{name}={value}" for name, value in defines.items()),
    ]
    programs = _write_programs(("opencl",), seeds, directory, ".cl")
    return _check_batches([programs], ".cl", [*options, "-x", "cl", "-"], defines, directory)


def check_assembly(seeds: range, directory: Path) -> Iterator[ComparisonResult]:
    defines = {name: value for name, value in _generate_defines(seeds).items() if value.isdigit()}
    options = [
        *_TARGET_OPTIONS,
        *(f"-Wa,-defsym,{name}={value}" for name, value in defines.items()),
    ]
    # Each file has its own metadata block, so they cannot share a translation unit.
    batches = [[program] for program in _write_programs(("assembly",), seeds, directory, ".s")]
    return _check_batches(batches, ".s", [*options, "-x", "assembler", "-"], defines, directory)


def _generate_defines(seeds: range) -> dict[str, str]:
    rng = random.Random(seeds.start)
    return {
        "N": rng.choice("234"),
        "WIDE": rng.choice("01"),
        "T": rng.choice(["short", "float", "long"]),
    }


def _write_programs(
    grammars: Sequence[str], seeds: range, directory: Path, suffix: str
) -> list[Program]:
    grammar = load_grammar(*grammars)
    programs = [generate_program(grammar, seed) for seed in seeds]
    (directory / "src/kernels").mkdir(parents=True)
    for program in programs:
        (directory / f"src/kernels/{program.name}{suffix}").write_text(program.text, "utf-8")
    return programs


def _check_batches(
    batches: Sequence[Sequence[Program]],
    suffix: str,
    options: Sequence[str],
    defines: Mapping[str, str],
    directory: Path,
) -> Iterator[ComparisonResult]:
    def make_unit(batch: Sequence[Program]) -> str:
        directive = ".include" if suffix == ".s" else "#include"
        return "".join(f'{directive} "src/kernels/{program.name}{suffix}"\n' for program in batch)

    files = read_kernel_files(DirectoryTree(directory, ""), Cache())
    for batch in batches:
        valid = compile_valid_programs(batch, make_unit, options, directory)
        built = read_binary((directory / "output").read_bytes()).objects[0].kernels if valid else ()
        for program in valid:
            program_kernels = [kernel for kernel in built if program.name in kernel.name.split("_")]
            source = files[program.name + suffix].evaluate(defines, processor=PROCESSOR)
            yield _compare_kernels(program, source, program_kernels)


def _compare_kernels(
    program: Program, source: KernelSet, built: Sequence[Kernel]
) -> ComparisonResult:
    lines = [
        f"not built: {name}" for name in source.kernels.keys() - {kernel.name for kernel in built}
    ]
    resolved = source.complete
    for kernel in built:
        parsed = source.kernels.get(kernel.name)
        if parsed is None:
            lines += [f"not read: {kernel.name}"] * source.complete
            continue
        limit = kernel.resources.max_workgroup_size
        resolved &= parsed.signature is not None and parsed.workgroup_limit is not None
        if parsed.signature and parsed.signature.layout != kernel.signature.layout:
            lines.append(
                f"{kernel.name}: read {_format_layout(parsed)}, built {_format_layout(kernel)}"
            )
        if parsed.workgroup_limit not in (None, limit):
            lines.append(f"{kernel.name}: read the limit {parsed.workgroup_limit}, built {limit}")
    return ComparisonResult(program, resolved, "\n".join(lines) or None)


def _format_layout(kernel: Kernel | SourceKernel) -> str:
    return " ".join(f"{arg.offset}:{arg.size}:{arg.kind.value}" for arg in kernel.signature.args)
