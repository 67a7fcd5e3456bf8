"""Compile one kernel file with hipRTC or comgr, by the calls that MIOpen's `comgr.cpp` makes.

This script runs in a child process, so that a crash or a hang in a library is contained. It
imports only the standard library. Its arguments are:

    COMGR HIPRTC [OPTION...] MODE TARGET SOURCE -o OUTPUT
    COMGR HIPRTC --version

The command line resembles clang's, so both share the code for timeouts, crashes, interrupts and the
build cache. `--version` compiles an empty kernel and prints the compiler name that comgr writes to
the `.comment` section, which can differ from that of the same install's clang.
"""

import ctypes
import os
import sys
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p

# Values from amd_comgr.h.
_LANGUAGE_OPENCL_2_0 = 2
_DATA_SOURCE, _DATA_LOG, _DATA_RELOCATABLE, _DATA_EXECUTABLE = 1, 5, 7, 8
# Each action's value in comgr 2 and in comgr 3, which renumbered them.
_ADD_PRECOMPILED_HEADERS = {2: 0x1, 3: 0x1}
_COMPILE_WITH_DEVICE_LIBRARIES = {2: 0xF, 3: 0xC}
_GENERATE_CODE = {2: 0x6, 3: 0x4}
_ASSEMBLE = {2: 0xA, 3: 0x8}
_LINK = {2: 0x9, 3: 0x7}
_ACTIONS_BY_MODE = {
    "opencl": (_ADD_PRECOMPILED_HEADERS, _COMPILE_WITH_DEVICE_LIBRARIES, _GENERATE_CODE, _LINK),
    "assembly": (_ASSEMBLE, _LINK),
    "unlinked-assembly": (_ASSEMBLE,),
}
_PROBE_TARGET = "gfx908"  # supported by comgr 2 and 3


class CompileError(Exception):
    """A library call failed. The message includes the compiler's log, if there is one."""


class Comgr:
    """The comgr library. Its handles are not released, since the process exits after one build."""

    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        major, minor = c_size_t(), c_size_t()
        self._library.amd_comgr_get_version(byref(major), byref(minor))
        self._major_version = major.value
        if major.value not in _LINK:
            raise CompileError(f"error: comgr version {major.value}.{minor.value} is not supported")

    def create_action_info(self, target: str) -> c_uint64:
        info = self._create_handle("create_action_info")
        isa_name = f"amdgcn-amd-amdhsa--{target}".encode()
        if self._library.amd_comgr_action_info_set_isa_name(info, isa_name):
            raise CompileError(f"error: invalid target ID '{target}'")
        self._call_function("action_info_set_logging", info, True)
        return info

    def compile_source(
        self, mode: str, target: str, name: bytes, text: bytes, options: list[bytes]
    ) -> bytes:
        source = self._create_handle("create_data", _DATA_SOURCE)
        self._call_function("set_data_name", source, name)
        self._call_function("set_data", source, c_size_t(len(text)), text)
        data_set = self._create_handle("create_data_set")
        self._call_function("data_set_add", data_set, source)
        info = self.create_action_info(target)
        if mode == "opencl":
            self._call_function("action_info_set_language", info, _LANGUAGE_OPENCL_2_0)
        actions = _ACTIONS_BY_MODE[mode]
        for action in actions:
            data_set = self._run_action(action, info, data_set, [] if action is _LINK else options)
        return self._read_data(
            data_set, _DATA_EXECUTABLE if _LINK in actions else _DATA_RELOCATABLE
        )

    def _run_action(
        self, action: dict[int, int], info: c_uint64, inputs: c_uint64, options: list[bytes]
    ) -> c_uint64:
        option_array = (c_char_p * len(options))(*options)
        self._call_function(
            "action_info_set_option_list", info, option_array, c_size_t(len(options))
        )
        outputs = self._create_handle("create_data_set")
        if self._library.amd_comgr_do_action(action[self._major_version], info, inputs, outputs):
            raise CompileError(self._read_data(outputs, _DATA_LOG).decode(errors="replace"))
        return outputs

    def _read_data(self, data_set: c_uint64, kind: int) -> bytes:
        data = self._create_handle("action_data_get_data", data_set, kind, c_size_t(0))
        size = c_size_t()
        self._call_function("get_data", data, byref(size), None)
        buffer = ctypes.create_string_buffer(size.value)
        self._call_function("get_data", data, byref(size), buffer)
        return buffer.raw

    def _create_handle(self, function: str, *arguments: object) -> c_uint64:
        handle = c_uint64()
        self._call_function(function, *arguments, byref(handle))
        return handle

    def _call_function(self, function: str, *arguments: object) -> None:
        if status := self._library[f"amd_comgr_{function}"](*arguments):
            raise CompileError(f"error: amd_comgr_{function} returned status {status}")


def compile_hip(path: str, target: str, name: bytes, text: bytes, options: list[bytes]) -> bytes:
    """Compile with the hipRTC library at `path`. Given a `target`, it queries no device."""
    library, program = ctypes.CDLL(path), c_void_p()

    def read_output(kind: str) -> bytes:
        size = c_size_t()
        library[f"hiprtcGet{kind}Size"](program, byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        library[f"hiprtcGet{kind}"](program, buffer)
        return buffer.raw

    if status := library.hiprtcCreateProgram(byref(program), text, name, 0, None, None):
        raise CompileError(f"error: hiprtcCreateProgram returned status {status}")
    options = [*options, f"--offload-arch={target}".encode()]
    option_array = (c_char_p * len(options))(*options)
    if status := library.hiprtcCompileProgram(program, len(options), option_array):
        log = read_output("ProgramLog").rstrip(b"\0").decode(errors="replace")
        raise CompileError(f"{log}\nerror: hiprtcCompileProgram returned status {status}".lstrip())
    return read_output("Code")


def list_clang_versions(code: bytes) -> list[str]:
    return [text.decode(errors="replace") for text in code.split(b"\0") if b"clang version" in text]


def print_version(comgr: Comgr, hiprtc_path: str) -> None:
    """Compile with both libraries, then print their clang version and the loaded libraries."""
    from ctypes.util import dllist  # Slow to import, and not needed by a build.

    code = comgr.compile_source("opencl", _PROBE_TARGET, b"probe.cl", b"kernel void k() {}", [])
    comgr_versions = list_clang_versions(code)
    code = compile_hip(hiprtc_path, _PROBE_TARGET, b"probe.cpp", b"__global__ void k() {}", [])
    hiprtc_versions = list_clang_versions(code)
    # hipRTC loads another comgr if the soname that it requires is not that of `comgr`.
    if comgr_versions and hiprtc_versions and comgr_versions[0] not in hiprtc_versions:
        raise CompileError(
            f"error: hipRTC uses {hiprtc_versions[0]}, but comgr uses {comgr_versions[0]}"
        )
    print(*comgr_versions, sep="\n")
    for path in dllist():
        print(f"Loaded library: {path}")


def run_command(comgr_path: str, hiprtc_path: str, *arguments: str) -> None:
    # hipRTC loads comgr by its soname, which then resolves to this copy.
    comgr = Comgr(comgr_path)
    if arguments == ("--version",):
        print_version(comgr, hiprtc_path)
        return
    *options, mode, target, source_path, _, output_path = arguments
    with open(source_path, "rb") as source:
        inputs = os.fsencode(os.path.basename(source_path)), source.read()
    encoded_options = list(map(os.fsencode, options))
    if mode == "hip":
        comgr.create_action_info(target)  # hipRTC aborts on a target that comgr rejects.
        code = compile_hip(hiprtc_path, target, *inputs, encoded_options)
    else:
        code = comgr.compile_source(mode, target, *inputs, encoded_options)
    with open(output_path, "wb") as output:
        output.write(code)


if __name__ == "__main__":
    try:
        run_command(*sys.argv[1:])
    except CompileError as error:
        import re

        # The name of comgr's temporary directory differs on each run.
        sys.exit(re.sub(r"(?m)^.*?comgr-[\w-]+[/\\](input|include)[/\\]", "", str(error)))
    except (OSError, AttributeError) as error:  # ctypes raises the latter for a missing symbol.
        sys.exit(f"error: {error}")
