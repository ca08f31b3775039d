"""What `streamens watch` costs at 50,000 series: reading history, and then each step.

    python -m benchmarks.watch [--series 50000] [--minutes 60] [--steps 12]

A real Prometheus holds made-up pods, each with `up`, 24 gauges and 25 counters.
It needs Linux, and an idle machine.
"""

import argparse
import os
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from streamens.config.loading import load_config
from streamens.evaluation.times import iso_time
from streamens.run.prometheus.source import PrometheusSource
from tests.broker.site import Command, eventually
from tests.run.metrics.scraping import Scrape, get
from tests.run.notify.receivers import Hook
from tests.run.prometheus.servers import SCRAPE, Prometheus

METRICS = ["up", *(f"gauge_{n}" for n in range(24)), *(f"counter_{n}_total" for n in range(25))]
QUERY = '{job="pods"}'
SPARE_SECONDS = 1800  # of samples after the history, which are read as if they were arriving


def history(series, times):
    random, stamps = np.random.default_rng(0), times.tolist()
    for metric in METRICS:
        for pod in range(series // len(METRICS)):
            values = random.poisson(600, len(times)) if metric != "up" else np.ones(len(times), int)
            values = values.cumsum() if metric.endswith("_total") else values
            name = f'{metric}{{job="pods",instance="pod-{pod}",service="service-{pod // 10}"}}'
            yield "\n".join(f"{name} {v} {t}" for v, t in zip(values.tolist(), stamps, strict=True))


def cpu(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def measure(directory, series, minutes, steps):
    end = int(time.time()) // 60 * 60 - 2 * SPARE_SECONDS
    start = end - 60 * minutes
    lines = history(series, np.arange(start, end + SPARE_SECONDS, SCRAPE))
    with closing(Prometheus(directory, lines)) as server, closing(Hook()) as hook:
        table = {"url": server.url, "queries": [QUERY], "step": "15s", "since": iso_time(start)}
        source = PrometheusSource(load_config(None, {"prometheus": table | {"until": iso_time(end)}}))
        began, own, theirs = time.monotonic(), time.process_time(), cpu(server.process)
        count = sum(len(batch.rows) for batch in source)
        print(f"reading alone  {count / (time.monotonic() - began):,.0f} samples a second")
        own, theirs = time.process_time() - own, cpu(server.process) - theirs
        print(
            f"               CPU a sample: {1e6 * own / count:.2f} µs; Prometheus {1e6 * theirs / count:.2f}"
        )

        config, lag = directory / "watch.toml", int(time.time() - end)
        config.write_text(f'[prometheus]\nlag = "{lag}s"\n[notify]\nwebhook = "{hook.url}"')
        flags = ["--query", QUERY, "--step", "15s", "--since", iso_time(start), "--port", 0, "-c", config]
        began, state = time.monotonic(), directory / "state"
        with closing(
            Command(["watch", server.url, *flags, "--checkpoint", state], directory / "log")
        ) as watch:
            eventually(
                lambda: time.sleep(0.5) or watch.poll() is not None or watch.logged("following"),
                SPARE_SECONDS,
            )
            assert watch.poll() is None, watch.errors_text
            seconds, (following,) = time.monotonic() - began, watch.logged("following")
            print(
                f"history        {following['samples']:,} samples in {seconds:.0f} s",
                end="",
            )
            print(f": {following['samples'] / seconds:,.0f} a second, {cpu(watch):.0f} s of CPU")

            url, own, theirs = (
                f"{watch.logged('listening')[0]['url']}metrics",
                cpu(watch),
                cpu(server.process),
            )
            for _ in range(steps):
                time.sleep(SCRAPE)
                get(url)
            own, theirs = (
                (b - a) / (steps * SCRAPE) for a, b in ((own, cpu(watch)), (theirs, cpu(server.process)))
            )
            print(
                f"following      {own:.0%} of a core, with checkpoints and scrapes; Prometheus {theirs:.0%}"
            )
            print(
                f"               {Scrape.of(url).total('watch_behind_seconds') - lag:.0f} s behind at the end"
            )
            print(f"memory         {peak_megabytes(watch):,.0f} MB at most; pages: {len(hook.requests)}")
        print(f"checkpoint     {(state / 'checkpoint').stat().st_size / 2**20:,.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    for name, default in {"series": 50_000, "minutes": 60, "steps": 12}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    with TemporaryDirectory() as directory:
        measure(Path(directory), **vars(parser.parse_args()))


if __name__ == "__main__":
    main()
