"""The prelude of each program that test_device.py runs on the simulated device.

The tests call these functions from source strings.
"""

import ctypes
import struct
import sys
from ctypes import byref, c_size_t, c_void_p

hip = ctypes.CDLL(sys.argv[1])


def allocate(size=64):
    pointer = c_void_p()
    assert hip.hipMalloc(byref(pointer), c_size_t(size)) == 0
    return pointer.value


def free(pointer):
    assert hip.hipFree(c_void_p(pointer)) == 0


def load(name="scale-v5", kernel="ScaleTensor", image=None):
    module, function = c_void_p(), c_void_p()
    with open(f"{sys.argv[2]}/{name}.co", "rb") as file:
        hip.hipModuleLoadData(byref(module), image or file.read())
    hip.hipModuleGetFunction(byref(function), module, kernel.encode())
    return function


def launch(function, buffer, group=256):
    size = c_size_t(len(buffer))
    extra = (c_void_p * 5)(1, ctypes.cast(buffer, c_void_p), 2, ctypes.addressof(size), 3)
    hip.hipModuleLaunchKernel(function, 1, 1, 1, group, 1, 1, 0, None, None, extra)


def launch_cooperative(function, *values):
    addresses = (c_void_p * (len(values) + 1))(*map(ctypes.addressof, values))
    hip.hipModuleLaunchCooperativeKernel(function, 1, 1, 1, 256, 1, 1, 0, None, addresses)


def launch_scale(pointer, group=256):
    launch(load(), struct.pack("<Qf4xQ", pointer, 2, 16), group)
