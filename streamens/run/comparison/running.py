"""Every candidate over every stream, in worker processes."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from pathlib import Path
from threading import Thread
from time import thread_time
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from streamens.errors import ConfigError, InputError
from streamens.evaluation.comparison.scorecards import card_for
from streamens.evaluation.comparison.standings import CandidateRun
from streamens.outcome import Outcome
from streamens.run.comparison.candidates import Candidate, Terms, is_river, make_engine, open_stream
from streamens.run.loop import Loop
from streamens.run.sources.source import InPieces
from streamens.state.envelope import pack_apart

# Enough to load every kernel and library, which the first candidate would otherwise pay for.
WARM_UP_ROWS = 600
RIVER_ROWS = 500  # river takes about a second over these, so that progress shows
REFRESH_SECONDS = 0.2

Progress = Callable[[int, float | None], None]  # given the rows so far, and the share done

_board: Any = None  # in a worker: [job, rows and share], in memory that it shares with its parent


class Job(NamedTuple):
    source: str
    candidate: Candidate
    terms: Terms


def run_all(
    sources: Sequence[str], candidates: Sequence[Candidate], terms: Terms, workers: int, show: Progress
) -> dict[str, dict[str, CandidateRun]]:
    """The runs by source and candidate. A mistake in any of them is refused before the first starts."""
    _check_sources(sources)
    jobs = [Job(source, candidate, terms) for source in sources for candidate in candidates]
    for job in jobs:
        try:
            _replay(job)
        except ConfigError as error:
            raise ConfigError(f"{job.candidate.name} on {job.source}: {error}") from None

    board = multiprocessing.RawArray("d", 2 * len(jobs))

    def refresh() -> None:
        show(int(sum(board[::2])), sum(board[1::2]) / len(jobs))

    if workers == 1:
        runs = [run_one(job, partial(_post, board, index, refresh)) for index, job in enumerate(jobs)]
    else:
        runs = _in_workers(jobs, workers, board, refresh)
    results = iter(runs)
    return {source: {candidate.name: next(results) for candidate in candidates} for source in sources}


def run_one(job: Job, show: Progress) -> CandidateRun:
    terms = job.terms
    card = card_for(terms.measure, terms.of_anomalies, terms.config.predict.chunk_size)
    seconds = since = 0.0

    def observe(outcome: Outcome) -> None:
        """The clock is this thread's own, which leaves out reading and waiting for a core."""
        nonlocal seconds, since
        seconds += thread_time() - since
        card.add(outcome)
        show(replay.rows, replay.source.progress)
        since = thread_time()

    with threadpool_limits(1):  # so that all of the work is on that clock
        warm_up = _replay(job)
        warm_up.source = InPieces(warm_up.source, lambda _: WARM_UP_ROWS)
        warm_up.run(stopped=lambda: warm_up.rows > 0)
        replay = _replay(job)
        if is_river(replay.config):
            replay.source = InPieces(replay.source, lambda _: RIVER_ROWS)
        since = thread_time()
        summary = replay.run([observe])
    if not summary.records:
        first = "".join(f" The first row: {each.place}: {each.cause}" for each in summary.rejections[:1])
        raise InputError(f"{job.source}: no record could be read.{first}")
    if summary.failure:
        raise InputError(f"{job.source}: {summary.failure}")
    show(replay.rows, 1.0)
    return CandidateRun(
        summary,
        card.marks(terms.measure),
        seconds,
        pack_apart([each.snapshot() for each in replay.engines()], {}, replay.config).size,
    )


def _replay(job: Job) -> Loop:
    source, config = open_stream(*job)
    replay = Loop(config, source, make_engine(config))
    replay.simulate_blocks()
    return replay


def _check_sources(sources: Sequence[str]) -> None:
    paths = [Path(source).resolve() for source in sources]
    for source, path in zip(sources, paths, strict=True):
        if source == "-" or path.is_fifo():
            raise InputError(f"{source}: each candidate reads the stream afresh, so save it to a file first")
        if paths.count(path) > 1:
            raise InputError(f"{source} is named twice, and would count as two streams")


def _in_workers(
    jobs: Sequence[Job], workers: int, board: Any, refresh: Callable[[], None]
) -> list[CandidateRun]:
    context = multiprocessing.get_context("spawn")  # forking is unsafe once Arrow has threads
    others = multiprocessing.active_children()
    with ProcessPoolExecutor(min(workers, len(jobs)), context, _join, (board,)) as pool:
        try:
            futures = [pool.submit(_work, index, job) for index, job in enumerate(jobs)]
            pending = set(futures)
            while pending:
                done, pending = wait(pending, REFRESH_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                refresh()
            return [future.result() for future in futures]
        except BrokenProcessPool:
            raise OSError("a worker was killed, perhaps for lack of memory: try fewer --workers") from None
        except BaseException:
            for worker in {*multiprocessing.active_children()} - {*others}:
                worker.terminate()
            raise


def _join(board: Any) -> None:
    global _board
    _board = board
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C for all
    Thread(target=_leave_with_parent, daemon=True).start()


def _leave_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(index: int, job: Job) -> CandidateRun:
    return run_one(job, partial(_post, _board, index, lambda: None))


def _post(board: Any, index: int, then: Callable[[], None], rows: int, share: float | None) -> None:
    board[2 * index : 2 * index + 2] = rows, share or 0.0
    then()
