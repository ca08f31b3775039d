"""Reading on a second thread, while the pipeline works on the batch before."""

import sys
from collections.abc import Callable, Generator, Iterable
from queue import Empty, SimpleQueue
from threading import Event, Semaphore, Thread
from typing import TypeVar

Item = TypeVar("Item")

DEPTH = 2  # enough to hide the reading; more would only hold memory
POLL_SECONDS = 0.1


def read_ahead(items: Iterable[Item], stopped: Callable[[], bool]) -> Generator[Item, None, None]:
    """The items in order, then whatever reading them raised. Ends early once `stopped()` is true."""
    ready: SimpleQueue[list[Item] | BaseException] = SimpleQueue()
    room, abandoned = Semaphore(DEPTH - 1), Event()

    def read() -> None:
        # Python aborts if, as it exits, it closes a stream that a thread is reading. One in use stays open.
        _in_use = sys.stdin
        try:
            for item in items:
                ready.put([item])
                room.acquire()
                if abandoned.is_set():
                    break
            ready.put([])
        except BaseException as error:
            ready.put(error)

    # A daemon, because nothing can interrupt a read from a pipe that stays silent.
    reader = Thread(target=read, name="streamens-reader", daemon=True)
    reader.start()
    try:
        while not stopped():
            try:
                next_up = ready.get(timeout=POLL_SECONDS)
            except Empty:
                continue
            if isinstance(next_up, BaseException):
                raise next_up
            if not next_up:
                return
            room.release()
            yield next_up[0]
    finally:
        abandoned.set()
        room.release()
        reader.join(timeout=1)
