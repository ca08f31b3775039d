"""Checks that reading and encoding grow in proportion to the rows and to the columns.

    python benchmarks/input_scaling.py [--rows 20000] [--columns 40]

Each format is measured at the usual size, with ten times the rows and with ten times the columns, each in
a process of its own. Time should grow about tenfold, and memory hardly at all with the rows.
"""

import argparse
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa

from streamens.config.schema import Config
from streamens.features.encoder import Encoder
from streamens.run.sources.files import open_files
from streamens.stream.parsing.cells import Cells
from streamens.stream.parsing.columns import TableColumns
from streamens_connectors.writers import open_writer

GROWTH = 10
ROWS_AT_ONCE = 5000


def write_stream(path: Path, rows: int, columns: int) -> None:
    """Four columns of decimals to each column of categories."""
    random = np.random.default_rng(0)
    size = min(rows, ROWS_AT_ONCE)
    table = pa.table(
        {
            f"x{column}": random.random(size).round(4) if column % 5 else random.choice(list("abcdef"), size)
            for column in range(columns)
        }
    )
    writer = open_writer(path, table.schema)
    for start in range(0, rows, size):
        writer.write(table.slice(0, rows - start))
    writer.close()


def read_stream(path: Path) -> None:
    config = Config()
    encoder, cells = Encoder(config), Cells(config.fields)
    for batch in open_files([path], config):
        encoder.observe(TableColumns(batch.table, cells))


def measure(path: Path, warm_up: Path) -> tuple[float, float]:
    """Seconds of CPU, and the process's peak memory in MB."""
    read_stream(warm_up)
    started = time.process_time()
    read_stream(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - started, peak / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--columns", type=int, default=40)
    usual = parser.parse_args()
    rows, columns = usual.rows, usual.columns
    print(f"{'format':8}{'rows':>9}{'columns':>9}{'CPU s':>8}{'ratio':>7}{'peak MB':>9}{'ratio':>7}")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        for extension in ("csv", "jsonl", "parquet"):
            path, warm_up = Path(folder, f"stream.{extension}"), Path(folder, f"warm-up.{extension}")
            write_stream(warm_up, 10, 5)
            first = None
            for shape in ((rows, columns), (GROWTH * rows, columns), (rows, GROWTH * columns)):
                fresh.submit(write_stream, path, *shape).result()
                seconds, memory = fresh.submit(measure, path, warm_up).result()
                first = first or (seconds, memory)
                print(
                    f"{extension:8}{shape[0]:9,}{shape[1]:9,}{seconds:8.2f}{seconds / first[0]:7.1f}"
                    f"{memory:9.0f}{memory / first[1]:7.2f}"
                )


if __name__ == "__main__":
    main()
