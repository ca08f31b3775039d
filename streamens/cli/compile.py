"""`streamens compile`."""

import logging

from streamens.cli.terminal import progress_bar
from streamens.errors import OutputError


def compile() -> None:
    """Compile every kernel now, so that no later run has to."""
    from streamens.compiled.ahead import compile_ahead
    from streamens.compiled.declared import EVERYTHING
    from streamens.compiled.kernel import COMPILING, JIT_ENABLED, is_cached
    from streamens.compiled.simd import aligned_zeros

    if JIT_ENABLED and not is_cached(aligned_zeros):
        raise OutputError("compiled kernels cannot be kept. Set NUMBA_CACHE_DIR to a writable folder.")
    logging.getLogger("streamens").addFilter(lambda line: line.msg != COMPILING)  # it advises this command
    with progress_bar("kernels") as show:
        count = compile_ahead(EVERYTHING, show)
    print(f"{count} kernels are ready.")
