"""What waiting records cost: memory, scratch disk, and the time to save and load a checkpoint.

    python -m benchmarks.waiting [--records 1000000 20000000] [--folder DIR]

Each count runs in a process of its own. Records have ten numbers and an id, and come ten a second. One in a
thousand is reported some time later. A checkpoint is saved every 500,000 records, as the daemon would.
"""

import argparse
import multiprocessing
import resource
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pyarrow as pa

from streamens.config.loading import load_config
from streamens.engine import Engine
from streamens.state.envelope import pack_apart
from streamens.state.folder import CheckpointFolder, read_checkpoint

BATCH, BATCHES_A_SAVE = 12_500, 40
ROLES = {"label": "fraud", "id": "id", "time": "time", "event": "kind"}
CONFIG = load_config(None, ROLES | {"predict": {"positive": "1"}, "anomaly": {"enabled": False}})


def events(start, random):
    ids = np.arange(start, start + BATCH)
    numbers = {f"x{at}": random.normal(size=BATCH).round(2) for at in range(10)}
    reported = random.integers(ids[-1], size=BATCH // 1000)
    reports = pa.table({"id": reported, "kind": ["label"] * len(reported), "fraud": ["1"] * len(reported)})
    records = pa.table({"id": ids, "time": 1.7e9 + ids / 10, **numbers})
    return pa.concat_tables([records, reports], promote_options="default")


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def fill(count, path):
    engine, random = Engine(CONFIG), np.random.default_rng(0)
    with closing(CheckpointFolder(path)) as folder:
        for number, start in enumerate(range(0, count, BATCH), 1):
            table = events(start, random)
            engine.step(table, np.arange(len(table)))
            if number % BATCHES_A_SAVE == 0 or start + BATCH >= count:
                began = perf_counter()
                folder.write(packed := pack_apart([engine.snapshot()], {}, CONFIG))
                seconds = perf_counter() - began
    return peak_megabytes(), seconds, len(packed.blob) / 1e6, packed.size / 1e6


def load(path):
    began = perf_counter()
    Engine(CONFIG).restore(read_checkpoint(path).engines[0])
    return perf_counter() - began, peak_megabytes()


def alone(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, nargs="+", default=[1_000_000, 20_000_000])
    parser.add_argument("--folder", help="where to put the checkpoints for the time being")
    arguments = parser.parse_args()
    names = "waiting", "peak MB", "last save s", "envelope MB", "stored MB", "load s", "load peak MB"
    print("".join(f"{name:>14}" for name in names))
    for count in arguments.records:
        with TemporaryDirectory(dir=arguments.folder) as path:
            figures = *alone(fill, count, Path(path)), *alone(load, Path(path))
        print(f"{count:14,}" + "".join(f"{figure:14,.2f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()
