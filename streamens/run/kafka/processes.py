"""Running one worker in this process, or several beside it."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess

from msgspec.structs import replace

from streamens.compiled.ahead import compile_ahead
from streamens.compiled.declared import packages_for
from streamens.config.schema import Config
from streamens.errors import ConfigError, StreamensError
from streamens.run import logs
from streamens.run.kafka.connection import first_contact, kafka_settings
from streamens.run.kafka.labels import with_label_events
from streamens.run.kafka.other_groups import refuse_taken_topics
from streamens.run.kafka.scorer import Scorer
from streamens.run.kafka.topics import Topics, ensure_topics
from streamens.run.kafka.worker import Worker
from streamens.run.metrics.server import serve
from streamens.run.partitions.router import refuse_split_windows
from streamens_connectors.kafka import client_name
from streamens_connectors.kafka.interface import RetriableError

# A step holds tens of thousands of small objects, which the default of 700 would have walked many times.
OBJECTS_BETWEEN_COLLECTIONS = 100_000
RESTART_SECONDS = 1  # so that a worker which is killed as it starts does not take a whole core


def run_daemon(config: Config, workers: int, verbose: bool) -> None:
    """Until SIGTERM or Ctrl-C. Whatever can be refused at once is refused here, and so only once."""
    settings = kafka_settings(config)
    if config.metrics.port + workers > 1 << 16:
        raise ConfigError(f"metrics.port: {workers} workers need {workers} ports from {config.metrics.port}")
    logs.start_logging(verbose)
    Scorer(with_label_events(config))
    with first_contact(settings) as admin:
        refuse_taken_topics(settings, admin)
        partitions = workers
        with suppress(RetriableError):  # a broker may just have died. Each worker tries again, and says so
            if "input" in (topics := Topics(settings, admin)).found and "state" not in topics.found:
                refuse_split_windows(config, settings.key, topics.partitions)
            partitions = ensure_topics(settings, admin).partitions
    logs.info("started", group=settings.group_id, client=client_name(settings.client), topics=settings.topics)
    if workers > partitions:
        logs.warn("idle_workers", workers=workers, partitions=partitions, cause="a partition has one worker")
    if workers == 1:
        _work(config)
    else:
        compile_ahead(packages_for(config))  # or each worker would start helpers of its own
        _Supervisor(config, verbose).run(workers)


def _work(config: Config) -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    compile_ahead(packages_for(config))  # before it joins the group, where others would wait for it
    with serve(config) as (monitor, url):
        worker = Worker(config, monitor)
        _on_stop_signal(worker.stop)
        logs.info("metrics", url=url)
        worker.run()


def _on_stop_signal(stop: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop())


def _work_as_child(config: Config, verbose: bool, refusals: Connection) -> None:
    logs.start_logging(verbose)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        _work(config)
    except StreamensError as error:
        refusals.send(str(error))
        sys.exit(2)


def _stop_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)


class _Supervisor:
    """Restarts a worker that was killed. One that stops with an error stops them all, since each
    would meet that error on taking over its partitions."""

    def __init__(self, config: Config, verbose: bool) -> None:
        self._config = config
        self._verbose = verbose
        self._context = multiprocessing.get_context("spawn")  # the clients' threads would not survive a fork
        self._refusals, self._refuse = self._context.Pipe(duplex=False)
        self._stopping = False

    def run(self, workers: int) -> None:
        _on_stop_signal(lambda: setattr(self, "_stopping", True))
        children = [self._start(index) for index in range(workers)]
        try:
            while not self._stopping and not any((child.exitcode or 0) > 0 for child in children):
                wait([child.sentinel for child in children], timeout=0.2)
                for index, child in enumerate(children):
                    if child.exitcode is not None and child.exitcode <= 0 and not self._stopping:
                        logs.warn("worker_restarted", worker=index, signal=-child.exitcode or None)
                        time.sleep(RESTART_SECONDS)
                        children[index] = self._start(index)
            failed = not self._stopping
        finally:
            for child in children:
                with suppress(ProcessLookupError):
                    child.terminate()
            for child in children:
                child.join()
        if self._refusals.poll():
            raise StreamensError(self._refusals.recv())
        if failed:
            sys.exit(1)

    def _start(self, index: int) -> BaseProcess:
        metrics = self._config.metrics
        config = replace(self._config, metrics=replace(metrics, port=metrics.port and metrics.port + index))
        child = self._context.Process(target=_work_as_child, args=(config, self._verbose, self._refuse))
        child.start()
        return child
