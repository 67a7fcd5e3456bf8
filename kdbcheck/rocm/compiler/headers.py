"""Fallbacks for the headers that hipRTC or MIOpen's CMake build provides."""

IMPLICIT_HEADER = "kdbcheck_implicit.h"

# These are searched last, so a header of the host or of the install takes precedence.
FALLBACK_HEADERS = {
    # For clang: the headers that hipRTC includes before each kernel.
    IMPLICIT_HEADER: b"""\
#include <hip/hip_runtime.h>
#if __has_include(<hip/hip_fp16.h>)
#include <hip/hip_fp16.h>
#endif
#if __has_include(<hip/hip_bfloat16.h>)
#include <hip/hip_bfloat16.h>
#endif
""",
    # CMake generates this file from rocRAND's header, so a library embeds it and a checkout does
    # not have it.
    "rocrand_xorwow_inlined.h": b"#include <rocrand/rocrand_xorwow.h>\n",
    # Without rocRAND's headers, a library's generated copy is used. If there is neither, the two
    # fallbacks include each other, which is reported.
    "rocrand/rocrand_xorwow.h": b"""\
#ifdef KDBCHECK_ROCRAND_FALLBACK
#error the rocRAND headers were not found
#else
#define KDBCHECK_ROCRAND_FALLBACK
#include <rocrand_xorwow_inlined.h>
#undef KDBCHECK_ROCRAND_FALLBACK
#endif
""",
}
