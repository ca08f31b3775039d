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
PARSE_ONLY = """
import sys, pyarrow.csv
as_text = pyarrow.csv.ConvertOptions(default_column_type=pyarrow.string())
for _ in pyarrow.csv.open_csv(sys.argv[1], convert_options=as_text): pass
"""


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
    commands["river"] = [*one_core, sys.executable, "-m", "benchmarks.whole_process", path, "--river"]
    # They take turns, so that a change in the machine's speed falls on all.
    rounds = [{name: timed(*command) for name, command in commands.items()} for _ in range(REPEATS)]
    rates = [float(each.pop("river")[2]) for each in rounds]
    print(f"{records:,} records. river's forest does {median(rates):,.0f} a second.")
    for name in rounds[0]:
        seconds, megabytes, _ = zip(*(each[name] for each in rounds), strict=True)
        ratios = (f"{records / spent / rate:.0f}x" for spent, rate in zip(seconds, rates, strict=True))
        print(
            f"{name:26} {median(seconds):6.2f} s {max(megabytes):5.0f} MB",
            *ratios if "replay" in name else (),
        )


def river_rate(path):
    """In a process of its own, since a child's peak memory counts its parent's."""
    import pyarrow.csv

    from benchmarks.peers import river_forest

    table = pyarrow.csv.read_csv(path)
    starts = range(0, table.num_rows, -(-table.num_rows // SAMPLE_STRETCHES))
    predictions, seconds = river_forest(pyarrow.concat_tables(table.slice(at, STRETCH_ROWS) for at in starts))
    return len(predictions) / seconds


if __name__ == "__main__":
    match sys.argv[1:]:
        case [path]:
            main(path)
        case [path, "--river"]:
            print(river_rate(path))
        case _:
            sys.exit(__doc__)
