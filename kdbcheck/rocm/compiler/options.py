"""Convert a key's options to clang arguments, by an allowlist, since keys come from a file."""

import re

from kdbcheck.rocm.compiler.model import BuildFailure
from kdbcheck.support.text_format import elide_middle

# Without a quote, backslash or `#`, a value cannot form a string, so it cannot name a file.
_DEFINE = r"[A-Za-z_]\w*(=[\w.,:+\-*/%<>=!&|^~?()\[\]{}]*)?"
_ALLOWED_OPTION = re.compile(
    "|".join(
        (
            rf"-D{_DEFINE}",
            r"-U[A-Za-z_]\w*",
            r"-Wa(,--?defsym,[A-Za-z_.][\w.$]*=-?\w+)+",
            r"--?std=(c|gnu)\+\+\w\w",
            r"-O[0-3sz]",
            r"-w|-W[a-z][a-z0-9+=-]+",
            r"-g|-gline-tables-only",
            r"-cl-std=CL\d\.\d",
            r"-cl-(denorms-are-zero|fast-relaxed-math|finite-math-only|kernel-arg-info|mad-enable"
            r"|fp32-correctly-rounded-divide-sqrt|no-signed-zeros|opt-disable"
            r"|single-precision-constant|unsafe-math-optimizations|uniform-work-group-size)",
            r"-m(no-)?(cumode|wavefrontsize64|unsafe-fp-atomics)",
            r"-f(no-)?(fast-math|finite-math-only|gpu-flush-denormals-to-zero|strict-aliasing"
            r"|offload-uniform-block|slp-vectorize|unroll-loops|unsafe-math-optimizations)",
            r"-ffp-contract=[a-z-]+",
            r"-mllvm --?amdgpu-[a-z0-9-]+(=(\d+|true|false))?",
        )
    ),
    re.ASCII,
)
# The recipe specifies the target and the version instead. Clang no longer supports some of these.
_IGNORED_OPTION = re.compile(r"-mcpu=[\w:+-]+|-m(no-)?(xnack|sram-?ecc)|-mcode-object-version=\d")
_FRONTEND_PREFIX = "-Wf,"  # with which MIOpen's OpenCL backend forwarded an option
_MAX_OPTION_DISPLAY_LENGTH = 80


def validate_options(options: str) -> tuple[str, ...] | BuildFailure:
    """Split `options` at spaces, as MIOpen does, and reject any kind that its keys do not use."""
    arguments: list[str] = []
    tokens = iter(options.split())
    for token in tokens:
        option = token.removeprefix(_FRONTEND_PREFIX)
        if option in ("-D", "-U"):
            option += next(tokens, "")
        elif option == "-mllvm":
            option += " " + next(tokens, "")
        if _ALLOWED_OPTION.fullmatch(option):
            arguments += option.split()
        elif not _IGNORED_OPTION.fullmatch(option):
            return BuildFailure(
                f"its key has the option `{elide_middle(option, _MAX_OPTION_DISPLAY_LENGTH)}`, "
                f"which is refused: it is "
                "not of a kind that MIOpen's keys hold",
                "Find out where the file came from, and let MIOpen itself compile the kernel",
            )
    return tuple(arguments)
