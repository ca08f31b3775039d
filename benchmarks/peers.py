"""streamens and its peers behind one call: a table in, predictions and seconds out."""

import importlib.util
import shutil
import tempfile
from collections import deque
from pathlib import Path
from time import perf_counter

import numpy as np
from river import forest, tree

from benchmarks.streams import categories, samples
from streamens import Pipeline

HAS_MOA = bool(importlib.util.find_spec("capymoa") and shutil.which("java"))
PAUSES = 9


def streamens(table, delay=0, **settings):
    pipeline = Pipeline(label="label", labels={"delay": delay}, anomaly={"enabled": False}, **settings)
    began = perf_counter()
    predictions = pipeline.process(table).table["prediction"]
    return predictions.combine_chunks(), perf_counter() - began


def river_forest(table, delay=0, pause=None):
    model = forest.ARFClassifier(seed=1, nominal_attributes=categories(table))
    return river_loop(model, table, delay, pause=pause)


def river_forest_given(table, revealed, seed):
    """It learns only the labels that `revealed` marks, each at once."""
    return river_loop(
        forest.ARFClassifier(seed=seed, nominal_attributes=categories(table)), table, 0, revealed
    )


def river_tree(table, delay=0):
    return river_loop(tree.HoeffdingTreeClassifier(nominal_attributes=categories(table)), table, delay)


def river_loop(model, table, delay=0, revealed=None, pause=None):
    """`pause` is called PAUSES times along the way, and its time is left out."""
    stream, waiting, predictions = samples(table), deque(), []
    began = perf_counter()
    for row, sample in enumerate(stream):
        if pause and row % -(-len(stream) // PAUSES) == 0:
            paused = perf_counter()
            pause()
            began += perf_counter() - paused
        predictions.append(model.predict_one(sample[0]))
        if revealed is None or revealed[row]:
            waiting.append(sample)
        if len(waiting) > delay:
            model.learn_one(*waiting.popleft())
    return predictions, perf_counter() - began


def moa_forest(table):
    """MOA's own loop, in Java from an ARFF file, so that no call from Python slows it. Labels are instant."""
    from capymoa.classifier import AdaptiveRandomForestClassifier
    from capymoa.evaluation import prequential_evaluation
    from capymoa.stream import ARFFStream

    nominal = {
        name: table[name].combine_chunks().dictionary_encode() for name in [*categories(table), "label"]
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "stream.arff")
        _write_arff(path, table, nominal)
        stream = ARFFStream(path)
        model = AdaptiveRandomForestClassifier(stream.get_schema(), ensemble_size=10)
        began = perf_counter()
        results = prequential_evaluation(stream, model, store_predictions=True)
        seconds = perf_counter() - began
    return nominal["label"].dictionary.take(np.array(results.predictions(), dtype=int)), seconds


def _write_arff(path, table, nominal):
    lines, columns = ["@relation stream"], []
    for name in table.column_names:
        codes = nominal.get(name)
        kind = "numeric" if codes is None else "{" + ",".join(map(str, range(len(codes.dictionary)))) + "}"
        lines.append(f"@attribute a{len(columns)} {kind}")
        columns.append((table[name].cast("float64") if codes is None else codes.indices).to_pylist())
    rows = (
        ",".join("?" if cell is None else str(cell) for cell in row) for row in zip(*columns, strict=True)
    )
    path.write_text("\n".join([*lines, "@data", *rows, ""]))
