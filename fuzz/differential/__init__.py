"""Generated programs on which kdbcheck must agree with clang, or report an unknown result."""
