"""Run convolutions through MIOpen's C interface, as a framework does.

This script runs on the simulated device, in a separate Python process, and imports nothing from
kdbcheck. Usage: `python client.py LIBRARY REQUESTS FIRST TRACE RESULTS`.

Each line of REQUESTS is a problem's index and its convolutions, as `workload.py` writes them. For
each line from index FIRST on, one line is appended to RESULTS: null, or the cause of failure.
"""

import contextlib
import ctypes
import itertools
import json
import math
import os
import sys
from ctypes import byref, c_bool, c_float, c_int, c_size_t, c_void_p
from typing import Any

PROBLEM_HEADING = "kdbcheck: problem "  # starts each problem's section of the output
_MAX_ELEMENT_BYTES = 8
_DETERMINISTIC, _MATH_TYPE = 1, 3  # of miopenConvolutionAttrib_t
_MATH_ALLOWS_TF32 = 0  # of miopenMathType_t
# For each direction: its name in MIOpen's functions, its tensors, and their order in the workspace
# query.
_DIRECTIONS = {
    "forward": ("Forward", "xwy", "wxy"),
    "backward_data": ("BackwardData", "ywx", "ywx"),
    "backward_weights": ("BackwardWeights", "yxw", "yxw"),
}


class _RequestError(Exception):
    pass


class _AlgorithmPerformance(ctypes.Structure):
    _fields_ = (("algorithm", c_int), ("time", c_float), ("workspace", c_size_t))


class _Client:
    def __init__(self, library: str) -> None:
        self._miopen = ctypes.CDLL(library)
        self._hip = ctypes.CDLL(None)
        self._miopen.miopenGetErrorString.restype = ctypes.c_char_p
        self._first_handle, self._second_handle = c_void_p(), c_void_p()
        self._call_miopen("Create", byref(self._first_handle))

    def run_request(self, request: dict[str, Any]) -> None:
        """Run `request`. If Find had to search, run it again, as a later program would.

        The second run uses the stored result, and may build the selected solver's kernel under
        another key.
        """
        find_db_sizes = _read_user_find_db_sizes()
        self._run_convolution(self._first_handle, request)
        if _read_user_find_db_sizes() != find_db_sizes:
            if not self._second_handle:
                self._call_miopen("Create", byref(self._second_handle))
            self._run_convolution(self._second_handle, request)

    def _run_convolution(self, handle: c_void_p, request: dict[str, Any]) -> None:
        with contextlib.ExitStack() as self._cleanup:
            name, order, query_order = _DIRECTIONS[request["direction"]]
            descriptors = {key: self._create_tensor_descriptor(**request[key]) for key in "xwy"}
            data = {key: self._allocate_tensor(request[key]) for key in "xwy"}
            convolution = self._create_convolution_descriptor(request)
            first, second, result = ((descriptors[key], data[key]) for key in order)

            size = c_size_t()
            a, b, c = (descriptors[key] for key in query_order)
            query = f"Convolution{name}GetWorkSpaceSize"
            self._call_miopen(query, handle, a, b, convolution, c, byref(size))
            workspace = (self._allocate_bytes(size.value), size)

            algorithm_count, best = c_int(), _AlgorithmPerformance()
            operands = (*first, *second, convolution)
            find_arguments = (1, byref(algorithm_count), byref(best), *workspace, c_bool(False))
            self._call_miopen(
                f"FindConvolution{name}Algorithm", handle, *operands, *result, *find_arguments
            )
            if algorithm_count.value < 1:
                raise _RequestError("MIOpen found no algorithm for it")

            one, zero = byref(c_float(1)), byref(c_float(0))
            run_arguments = (one, *operands, best.algorithm, zero, *result, *workspace)
            self._call_miopen(f"Convolution{name}", handle, *run_arguments)
            if bias := request["bias"]:
                bias_operands = [
                    (self._create_tensor_descriptor(**bias), self._allocate_tensor(bias))
                ]
                bias_operands.append((descriptors["y"], data["y"]))
                bias_direction, (source, target) = (
                    ("Forward", bias_operands)
                    if name == "Forward"
                    else ("Backward", bias_operands[::-1])
                )
                self._call_miopen(
                    f"Convolution{bias_direction}Bias", handle, one, *source, zero, *target
                )

    def _call_miopen(self, name: str, *arguments: object) -> None:
        try:
            function = getattr(self._miopen, f"miopen{name}")
        except AttributeError:
            raise _RequestError(f"the library has no miopen{name}") from None
        if status := function(*arguments):
            message = self._miopen.miopenGetErrorString(status).decode(errors="replace")
            raise _RequestError(f"miopen{name} gave {message}")

    def _create_descriptor(self, kind: str) -> c_void_p:
        descriptor = c_void_p()
        self._call_miopen(f"Create{kind}Descriptor", byref(descriptor))
        self._cleanup.callback(self._call_miopen, f"Destroy{kind}Descriptor", descriptor)
        return descriptor

    def _create_tensor_descriptor(
        self,
        lengths: list[int],
        type: int,
        layout: int,
        cast: int | None,
        strides: list[int] | None,
    ) -> c_void_p:
        descriptor = self._create_descriptor("Tensor")
        sizes, rank = _make_int_array(lengths), len(lengths)
        if strides:
            self._call_miopen(
                "SetTensorDescriptor", descriptor, type, rank, sizes, _make_int_array(strides)
            )
        else:
            self._call_miopen(
                "SetNdTensorDescriptorWithLayout", descriptor, type, layout, sizes, rank
            )
        if cast is not None:
            self._call_miopen("SetTensorCastType", descriptor, cast)
        return descriptor

    def _create_convolution_descriptor(self, request: dict[str, Any]) -> c_void_p:
        descriptor, axis_count = self._create_descriptor("Convolution"), len(request["pads"])
        geometry = (_make_int_array(request[key]) for key in ("pads", "strides", "dilations"))
        self._call_miopen(
            "InitConvolutionNdDescriptor", descriptor, axis_count, *geometry, request["transposed"]
        )
        self._call_miopen("SetConvolutionGroupCount", descriptor, request["groups"])
        if request["transposed"]:
            pads = _make_int_array(request["output_pads"])
            self._call_miopen("SetTransposeConvNdOutputPadding", descriptor, axis_count, pads)
        if request["deterministic"]:
            self._call_miopen("SetConvolutionAttribute", descriptor, _DETERMINISTIC, 1)
        if request["tf32"]:
            self._call_miopen("SetConvolutionAttribute", descriptor, _MATH_TYPE, _MATH_ALLOWS_TF32)
        return descriptor

    def _allocate_tensor(self, tensor: dict[str, Any]) -> c_void_p:
        lengths, strides = tensor["lengths"], tensor["strides"]
        element_count = math.prod(lengths)
        if strides:
            element_count = 1 + sum(strides[axis] * (size - 1) for axis, size in enumerate(lengths))
        return self._allocate_bytes(element_count * _MAX_ELEMENT_BYTES)

    def _allocate_bytes(self, size: int) -> c_void_p:
        pointer = c_void_p()
        if size >> 63 or self._hip.hipMalloc(byref(pointer), c_size_t(size)):
            raise _RequestError(f"the simulated device has no room for {size:,} bytes")
        self._cleanup.callback(self._hip.hipFree, pointer)
        return pointer


def _read_user_find_db_sizes() -> dict[str, int]:
    with os.scandir(os.environ["MIOPEN_USER_DB_PATH"]) as files:
        return {file.name: file.stat().st_size for file in files if file.name.endswith(".ufdb.txt")}


def _make_int_array(values: list[int]) -> ctypes.Array[c_int]:
    if any(c_int(value).value != value for value in values):
        raise _RequestError("one of its sizes does not fit in 32 bits")
    return (c_int * len(values))(*values)


def main(
    library: str, requests_path: str, first_index: str, trace_path: str, results_path: str
) -> int:
    try:
        client = _Client(library)
    except (OSError, AttributeError, _RequestError) as error:
        print(error)
        return 1
    with (
        open(requests_path) as lines,
        open(trace_path, "ab", 0) as trace,
        open(results_path, "ab", 0) as results,
    ):
        for line in itertools.islice(lines, int(first_index), None):
            index, convolutions = json.loads(line)
            trace.write(b"0 0 problem 0 %d\n" % index)
            print(f"\n{PROBLEM_HEADING}{index}", flush=True)
            failure = None
            for convolution in convolutions:
                try:
                    client.run_request(convolution)
                except _RequestError as error:
                    failure = failure or str(error)
            results.write(json.dumps(failure).encode() + b"\n")
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
