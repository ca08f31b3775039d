"""The labelled streams that the benchmarks run on, as Arrow tables whose last column is `label`."""

from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from river import datasets
from river.datasets import synth

from streamens_connectors.messages import table_from_dicts


def load(folder):
    """Each CSV file of a folder, or without one, the streams that river ships or generates."""
    if folder is None:
        return generated()
    paths = sorted(Path(folder).glob("*.csv*"))
    if not paths:
        raise SystemExit(f"{folder}: no CSV files here")
    return {path.name.split(".")[0]: pyarrow.csv.read_csv(path) for path in paths}


def generated():
    def agrawal(concept, seed):
        return synth.Agrawal(classification_function=concept, seed=seed, perturbation=0.05)

    random = np.random.default_rng(0)
    rare = (sample for sample in agrawal(1, 9) if not sample[1] or random.random() < 0.016)
    gradual = synth.ConceptDriftStream(agrawal(0, 1), agrawal(3, 2), position=8000, width=4000, seed=1)
    return {
        "abrupt": table_of(*(islice(synth.SEA(variant=n, noise=0.1, seed=n), 4000) for n in (0, 2, 3, 1))),
        "gradual": table_of(islice(gradual, 16_000)),
        "recurring": table_of(*(islice(agrawal(n, seed), 4000) for seed, n in enumerate((2, 4, 2, 4)))),
        "rotating": table_of(islice(synth.Hyperplane(seed=1, n_drift_features=5, mag_change=0.002), 16_000)),
        "noisy": table_of(islice(synth.LED(seed=1, noise_percentage=0.1, irrelevant_features=True), 10_000)),
        "rare-class": table_of(islice(rare, 16_000)),
        "image-segments": table_of(datasets.ImageSegments()),
        "phishing": table_of(datasets.Phishing()),
    }


def table_of(*stretches):
    return table_from_dicts({**x, "label": y} for stretch in stretches for x, y in stretch)


def samples(table):
    """As river takes them: a dict of the values that are present, and the label."""
    rows = table.drop_columns("label").to_pylist()
    present = ({name: value for name, value in row.items() if value is not None} for row in rows)
    return list(zip(present, table["label"].to_pylist(), strict=True))


def categories(table):
    return [field.name for field in table.schema if pa.types.is_string(field.type) and field.name != "label"]


def accuracies(table, predictions):
    """Accuracy and balanced accuracy, in percent. A record with no prediction is wrong."""
    truth = table["label"].cast(pa.string()).to_numpy()
    right = (
        pa.array(predictions).cast(pa.string()).to_numpy(zero_copy_only=False) == truth[: len(predictions)]
    )
    truth = truth[: len(predictions)]
    return 100 * right.mean(), 100 * np.mean([right[truth == label].mean() for label in np.unique(truth)])
