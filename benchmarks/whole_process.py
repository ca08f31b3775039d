"""The whole `streamens replay --no-anomaly` process on a file, beside river's forest on a sample of it.

    python -m benchmarks.whole_process FILE

FILE is CSV, plain or compressed, with a column `label`. The sample is five evenly spaced stretches.
"""

import json
import os
import subprocess
import sys
from statistics import median
from time import perf_counter

SAMPLE_STRETCHES, STRETCH_ROWS = 5, 4000
REPEATS = 3
PARSE_ONLY = "import sys, pyarrow.csv\nfor _ in pyarrow.csv.open_csv(sys.argv[1]): pass"


def timed(*command):
    """Seconds, peak megabytes and output."""
    began = perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
    assert status == 0, command
    return perf_counter() - began, usage.ru_maxrss / 1024, output


def main(path):
    replay = ["streamens", "replay", path, "--label", "label", "--no-anomaly", "--json"]
    records = json.loads(timed(*replay)[2])["records"]  # this also compiles the kernels
    one_core = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0)))]
    commands = {
        "replay": replay,
        "replay on one core": [*one_core, *replay],
        "its start-up (600 rows)": [*one_core, *replay, "--limit", "600"],
        "pyarrow parsing alone": [*one_core, sys.executable, "-c", PARSE_ONLY, path],
    }
    runs = {name: [timed(*command) for _ in range(REPEATS)] for name, command in commands.items()}

    # Only now, since a child's peak memory counts its parent's.
    import pyarrow.csv

    from benchmarks.peers import river_forest

    table = pyarrow.csv.read_csv(path)
    starts = range(0, table.num_rows, -(-table.num_rows // SAMPLE_STRETCHES))
    predictions, seconds = river_forest(pyarrow.concat_tables(table.slice(at, STRETCH_ROWS) for at in starts))
    river_rate = len(predictions) / seconds
    print(f"{records:,} records. river's forest does {river_rate:,.0f} a second.")
    for name, measured in runs.items():
        seconds, megabytes = median(run[0] for run in measured), max(run[1] for run in measured)
        ratio = f"{records / seconds / river_rate:6.1f}x river" if name.startswith("replay") else ""
        print(f"{name:26} {seconds:6.2f} s {megabytes:5.0f} MB {ratio}")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
