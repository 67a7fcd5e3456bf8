"""The predefined macros and types of the OpenCL and HIP compilers for AMD GPUs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    """The keywords, macros and types that a compiler predefines."""

    is_opencl: bool
    kernel_words: frozenset[str]
    defined: frozenset[str]  # macros that are always defined, with some value
    foreign: re.Pattern[str]  # macros of the other language, which are never defined
    types: Mapping[str, tuple[int, str]]  # size, which is also the alignment, and value class
    workgroup_limit: int  # default for a kernel with no limit attribute


# Macros that a compiler or a system header may define, depending on its version and target.
RESERVED = re.compile(
    r"(__|cl_|CLK?_|HIP(RTC)?_|FLT_|DBL_|HALF_|FP_FAST|M_|_WIN|_MSC|_GLIBCXX|_LIBCPP)\w*"
    r"|([SU]?CHAR|U?SHRT|U?INT\d*|U?L?LONG|SIZE)_(MAX|MIN|BIT)|_LP64|linux|unix|NULL|NDEBUG|NAN|INFINITY|MAXFLOAT"
)

_ELEMENTS = {
    "float": (4, "float"),
    "half": (2, "float"),
    "double": (8, "float"),
    **{
        sign + name: (size, "integer")
        for name, size in (("char", 1), ("short", 2), ("int", 4), ("long", 8))
        for sign in ("", "u")
    },
}
_SCALARS = {
    **_ELEMENTS,
    "bool": (1, "integer"),
    "unsigned": (4, "integer"),
    "_Float16": (2, "float"),
    **dict.fromkeys(("size_t", "ptrdiff_t", "intptr_t", "uintptr_t"), (8, "integer")),
}
_FIXED_WIDTH = {
    f"{sign}int{8 * size}_t": (size, "integer") for size in (1, 2, 4, 8) for sign in ("", "u")
}


def _build_vector_types(widths: Mapping[int, int]) -> dict[str, tuple[int, str]]:
    return {
        f"{name}{width}": (size * storage_width, "struct")
        for name, (size, _) in _ELEMENTS.items()
        for width, storage_width in widths.items()
        if size * storage_width <= 16 or 16 in widths
    }


OPENCL = Language(
    is_opencl=True,
    kernel_words=frozenset({"__kernel", "kernel"}),
    defined=frozenset({"__OPENCL_VERSION__", "__OPENCL_C_VERSION__", "__AMDGCN__", "__clang__"}),
    foreign=re.compile(r"__(HIP|HCC|CUDA|cplusplus)\w*"),
    types={**_SCALARS, **_build_vector_types({2: 2, 3: 4, 4: 4, 8: 8, 16: 16})},
    workgroup_limit=256,
)
HIP = Language(
    is_opencl=False,
    kernel_words=frozenset({"__global__", "global"}),  # The macro, and the attribute behind it.
    # The platform's macro changed its name; a source tests the one that its ROCm defines.
    defined=frozenset(
        {"__HIP_PLATFORM_AMD__", "__HIP_PLATFORM_HCC__", "__cplusplus", "__AMDGCN__", "__clang__"}
    ),
    foreign=re.compile(r"__OPENCL\w*"),
    # The layout of other vectors depends on HIP's version.
    types={
        **_SCALARS,
        **_FIXED_WIDTH,
        **dict.fromkeys(("__half", "__fp16", "__bf16", "hip_bfloat16"), (2, "float")),
        **_build_vector_types({2: 2, 4: 4}),
    },
    workgroup_limit=1024,
)
