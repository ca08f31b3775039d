"""Ranking a rare class among ids and text, beside LightGBM and Vowpal Wabbit if they are installed.

    python -m benchmarks.entities FILE --delay 7d [--category customer terminal] [--positive 1]

FILE is CSV with a column `label`, and `time` if the delay is a time. The first third does not count.
"""

import argparse
import importlib.util
import re
import resource
from time import perf_counter

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

from streamens import Pipeline
from streamens.config.duration import seconds

REFITS = 12
STEP = 2000  # records, as a busy daemon takes them


def streamens(frame, truth, known, categories, delay):
    pipeline = Pipeline(
        label="label",
        time="time" if "time" in frame else None,
        fields={"category": categories},
        labels={"delay": delay},
        predict={"positive": "1"},
        anomaly={"enabled": False},
    )
    frame, scores, longest = frame.assign(label=1 * truth), [], 0
    for start in range(0, len(frame), STEP):
        began = perf_counter()
        scores.append(pipeline.process(frame[start : start + STEP]).table["score"].to_numpy())
        longest = max(longest, perf_counter() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"streamens: its longest step took {longest:.2f} s, and the process has taken {peak:.0f} MB")
    return np.nan_to_num(np.concatenate(scores))


def texts_of(frame):
    return [name for name in frame if name != "time" and not pd.api.types.is_numeric_dtype(frame[name])]


def hand_made(frame, truth, known, categories):
    """For each category: its count, each number over its earlier mean, and its known rates."""
    features = frame.drop(columns=["time", *texts_of(frame), *categories], errors="ignore")
    numbers, rows = [*features], np.arange(len(frame))
    for name in categories:
        codes = pd.factorize(frame[name])[0]
        groups, count = frame.groupby(codes), frame.groupby(codes).cumcount()
        features[name], features[f"{name} count"] = pd.Categorical(codes), count
        for number in numbers:
            features[f"{name} {number}"] = frame[number] * count / (groups[number].cumsum() - frame[number])
        order = np.lexsort([rows, codes])
        keys, positives = (codes * len(frame) + rows)[order], np.append(0, truth[order].cumsum())
        first, last = (np.searchsorted(keys, codes * len(frame) + each) for each in (0, known))
        for span in (2, 10, len(frame)):
            start = np.maximum(first, last - span)
            features[f"{name} rate {span}"] = (positives[last] - positives[start]) / (last - start + 1)
    return features


def lightgbm(frame, truth, known, categories, delay):
    from lightgbm import LGBMClassifier
    from sklearn.feature_extraction.text import HashingVectorizer

    features, scores = hand_made(frame, truth, known, categories), np.zeros(len(frame))
    for name in {*texts_of(frame)} - {*categories}:
        words = HashingVectorizer(n_features=2048, alternate_sign=False).transform(frame[name].fillna(""))
        features = features.join(pd.DataFrame(words.toarray()).add_prefix(name))
    for rows in np.array_split(np.arange(len(frame)), REFITS + 1)[1:]:
        if 0 < truth[: (past := known[rows[0]])].sum() < past:
            model = LGBMClassifier(learning_rate=0.05, reg_lambda=10, n_jobs=1, verbose=-1)
            scores[rows] = model.fit(features[:past], truth[:past]).predict_proba(features.iloc[rows])[:, 1]
    return scores


def vowpalwabbit(frame, truth, known, categories, delay):
    from vowpalwabbit import Workspace

    def terms(name, cell):
        if name in categories:
            return [f"{name}={re.sub(r'[:| ]', '_', str(cell))}"]
        return (
            re.findall(r"\w+", cell.lower()) if isinstance(cell, str) else [f"{name}:{np.nan_to_num(cell)}"]
        )

    records = frame.drop(columns="time", errors="ignore").to_dict("records")
    lines = ["| " + " ".join(term for item in each.items() for term in terms(*item)) for each in records]
    model, scores, learnt = Workspace("--loss_function logistic -b 22 --quiet"), [], 0
    for line, due in zip(lines, known, strict=True):
        for row in range(learnt, due):
            model.learn(f"{1 if truth[row] else -1} {lines[row]}")
        scores.append(model.predict(line))
        learnt = due
    return np.array(scores)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file")
    parser.add_argument("--delay", default=0, type=lambda text: int(text) if text.isdigit() else text)
    parser.add_argument("--category", nargs="*", default=[])
    parser.add_argument("--positive", default="1")
    options = parser.parse_args()

    frame = pd.read_csv(options.file, dtype={"label": str})
    truth, rows = (frame.pop("label") == options.positive).to_numpy(), np.arange(len(frame))
    if isinstance(options.delay, str):  # `known` is how many labels have arrived at each record
        times = pd.to_datetime(frame["time"]).dt.as_unit("s").astype("int64").cummax().to_numpy()
        known = np.minimum(np.searchsorted(times, times - seconds(options.delay, "--delay"), "right"), rows)
    else:
        known = np.maximum(rows - options.delay, 0)

    peers = [peer for peer in (lightgbm, vowpalwabbit) if importlib.util.find_spec(peer.__name__)]
    for method in (streamens, *peers):
        began = perf_counter()
        scores = method(frame, truth, known, options.category, options.delay)
        rate, counted = len(frame) / (perf_counter() - began), slice(len(frame) // 3, None)
        precision, auc = (
            each(truth[counted], scores[counted]) for each in (average_precision_score, roc_auc_score)
        )
        print(f"{method.__name__:13} average precision {precision:.3f}  ROC AUC {auc:.3f} {rate:9,.0f}/s")


if __name__ == "__main__":
    main()
