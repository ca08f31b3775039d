"""The `rule-ensemble` member beside `random-forest`, and `streamens rules` where the truth is known.

    python -m benchmarks.rule_ensembles [FOLDER] [--numbers FILE:COLUMN] [--seeds 100]

FOLDER holds CSV files whose last column is `label`. Without it, streams from river are used.
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from benchmarks import regression
from benchmarks.streams import accuracies, load
from streamens import Pipeline
from streamens.config.loading import load_config
from streamens.run.replay.session import Plan
from streamens.run.rules.description import describe
from streamens.run.rules.examples import read_examples

MEMBERS = "rule-ensemble", "random-forest"
RECORDS = 3000
PLANTED = re.compile(r"amount >= (69\d|70\d|710)(\.\d+)? and land == 'FR'")


def classes(streams):
    def score(table, member):
        predict = {"method": "average", "members": [member]}
        pipeline = Pipeline(label="label", predict=predict, anomaly={"enabled": False})
        return accuracies(table, pipeline.process(table).table["prediction"].combine_chunks())

    print("Accuracy % / balanced accuracy % of `average`:", *MEMBERS)
    figures = np.array([[score(table, member) for member in MEMBERS] for table in streams.values()])
    for name, row in zip([*streams, "mean"], [*figures, figures.mean(axis=0)], strict=True):
        print(f"{name:24}", *(f"{plain:7.1f} / {balanced:4.1f}" for plain, balanced in row), flush=True)


def numbers(files):
    streams = {kind: regression.friedman(kind, regression.FRIEDMAN_ROWS) for kind in ("lea", "gra", "gsg")}
    streams |= {Path(each).name: regression.from_file(*each.rsplit(":", 1)) for each in files}
    print("MAE of `mean`:", *MEMBERS)
    for delay in (0, 1000):
        for name, table in streams.items():
            runs = (regression.ours(table, delay, method="mean", members=[each])[0][0] for each in MEMBERS)
            errors = (np.abs(each - table["label"].to_numpy())[delay + 1 :].mean() for each in runs)
            print(f"{name[:16]:16} {delay:7}", *(f"{each:#10.3g}" for each in errors), flush=True)


def rules_for(seed, is_planted, path):
    """Two fields that may matter and twenty that do not. A planted rule has 1% of its labels flipped."""
    random = np.random.default_rng(seed)
    amount, land = random.uniform(0, 1000, RECORDS).round(2), random.choice(["GB", "FR", "US", "DE"], RECORDS)
    columns = {f"n{at}": random.normal(size=RECORDS).round(3) for at in range(15)}
    columns |= {
        f"c{size}": np.char.mod("v%d", random.integers(size, size=RECORDS)) for size in (2, 3, 8, 40, 150)
    }
    label = ((amount >= 700) & (land == "FR")) ^ (random.random(RECORDS) < 0.01)
    columns |= {"amount": amount, "land": land, "label": label if is_planted else random.permutation(label)}
    pyarrow.parquet.write_table(pa.table(columns), path)
    config = load_config(None, {"label": "label", "predict": {"positive": "true"}})
    return describe(read_examples(Plan([str(path)], {}), config, lambda *_: None), 5).found


def planted(seeds):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "stream.parquet"
        found = [[rule.when for rule in rules_for(seed, True, path)] for seed in range(seeds)]
        exact = sum(len(each) == 1 and bool(PLANTED.fullmatch(each[0])) for each in found)
        print(f"The planted rule and nothing else, with its cut within 10 of 700: {exact} of {seeds}")
        chance = sum(bool(rules_for(seed, False, path)) for seed in range(seeds))
        print(f"Any rule for shuffled labels, confirmed or not: {chance} of {seeds}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--numbers", action="append", default=[], metavar="FILE:COLUMN")
    parser.add_argument("--seeds", type=int, default=100)
    options = parser.parse_args()
    planted(options.seeds)
    classes(load(options.folder))
    numbers(options.numbers)


if __name__ == "__main__":
    main()
