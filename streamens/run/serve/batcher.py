"""Single requests that arrive together are scored together, since most of a call's cost is fixed."""

import asyncio
from collections import defaultdict

from starlette.concurrency import run_in_threadpool

from streamens.run.serve import scoring
from streamens.run.serve.errors import RequestError
from streamens.run.serve.models import Served

# The loop waits this long for a follower's step, which then has the core to itself. A thread waits for more.
LOCK_SECONDS = 0.02

Answer = asyncio.Future[scoring.Result | RequestError]


class Batcher:
    """It never waits for more requests: a batch is those that came while the last one was scored."""

    def __init__(self) -> None:
        self._waiting: dict[Served, list[tuple[scoring.Checked, Answer]]] = defaultdict(list)
        self._tasks: dict[Served, asyncio.Task[None]] = {}

    async def score(self, checked: scoring.Checked) -> scoring.Result:
        answer: Answer = asyncio.get_running_loop().create_future()
        self._waiting[checked.served].append((checked, answer))
        if checked.served not in self._tasks:
            self._tasks[checked.served] = asyncio.create_task(self._drain(checked.served))
        if isinstance(result := await answer, RequestError):
            raise result
        return result

    async def _drain(self, served: Served) -> None:
        waiting = self._waiting[served]
        while waiting:
            size = scoring.batch_size([checked for checked, _ in waiting[: scoring.MOST_IN_BATCH]])
            taken, waiting[:size] = waiting[:size], []
            try:
                results = await _scored(served, [checked for checked, _ in taken])
            except Exception as error:  # each of these requests fails with it, and none is left hanging
                for _, answer in taken:
                    if not answer.done():
                        answer.set_exception(error)
                continue
            for (_, answer), result in zip(taken, results, strict=True):
                if not answer.done():
                    answer.set_result(result)
        del self._waiting[served], self._tasks[served]


async def _scored(served: Served, batch: list[scoring.Checked]) -> list[scoring.Result | RequestError]:
    if not served.lock.acquire(timeout=LOCK_SECONDS):
        return await run_in_threadpool(scoring.score_in_turn, batch)
    try:
        return scoring.score_few(batch)
    finally:
        served.lock.release()
