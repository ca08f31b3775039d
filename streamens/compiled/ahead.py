"""Sharing the compiling among processes. They meet only in the cache, where each kernel has a lock."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from streamens.compiled import kernel
from streamens.compiled.declared import declarations

MOST_HELPERS = 7  # each takes about 400 MB, and the slowest kernel sets the time before so many are busy


@contextmanager
def helped(packages: Sequence[str]) -> Iterator[None]:
    """If this process has to compile a kernel meanwhile, the other cores begin on these packages'."""
    helpers: list[subprocess.Popen[bytes]] = []

    def start() -> None:
        kernel.before_compiling.remove(start)
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        # -P, or a folder named streamens where the user stands would be imported.
        command, nowhere = [sys.executable, "-P", "-m", __name__, *packages], subprocess.DEVNULL
        for _ in range(min(cores - 1, MOST_HELPERS)):
            helpers.append(subprocess.Popen(command, stdin=nowhere, stdout=nowhere, stderr=nowhere))

    kernel.before_compiling.append(start)
    try:
        yield
    finally:
        if start in kernel.before_compiling:
            kernel.before_compiling.remove(start)
        for helper in helpers:
            helper.kill()
            helper.wait()


def compile_ahead(packages: Sequence[str], show: Callable[[int, float], None] = lambda *_: None) -> int:
    """Returns how many signatures there are. All are then in memory, so no later call waits."""
    wanted = declarations(packages) if kernel.JIT_ENABLED else []
    with helped(packages):
        for done, declaration in enumerate(reversed(wanted), 1):  # the helpers work from the other end
            declaration.compile()
            show(done, done / len(wanted))
    return len(wanted)


if __name__ == "__main__":
    for each in declarations(sys.argv[1:]):
        if not kernel.is_being_compiled(each.dispatcher()):
            each.compile()
