"""From every candidate's marks on every stream to the result of a comparison."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np

from streamens.config.schema import Config
from streamens.errors import ConfigError
from streamens.evaluation import significance
from streamens.evaluation.comparison import verdicts
from streamens.evaluation.comparison.measures import MEASURES, OF_SCORES
from streamens.evaluation.comparison.results import (
    AcrossStreams,
    ChunkFigures,
    Comparison,
    ImanDavenport,
    Pair,
    Ranked,
    Standing,
    StreamResult,
)
from streamens.evaluation.comparison.scorecards import Marks
from streamens.evaluation.positive import chance
from streamens.evaluation.significance import BLOCKS, DIGITS, LEVEL, Floats
from streamens.evaluation.summary import Summary, ratio


class CandidateRun(NamedTuple):
    """One candidate's pass over one stream."""

    summary: Summary
    marks: Marks
    seconds: float
    state_bytes: int


Runs = Mapping[str, CandidateRun]  # by candidate


def conclude(
    streams: Mapping[str, Runs], measure: str, terms: Config, positive: str | None = None
) -> Comparison:
    """`terms` gives what the candidates share: the delay, the label fraction and the size of a chunk."""
    chunk_size = terms.predict.chunk_size
    results = [_on_stream(source, runs, measure, chunk_size) for source, runs in streams.items()]
    names = list(next(iter(streams.values())))
    figures = np.array([[run.marks.overall[measure] for run in runs.values()] for runs in streams.values()])
    merits = MEASURES[measure].sign * figures[~np.isnan(figures).any(axis=1)]
    across = _across(names, merits) if len(merits) > 1 else None
    return Comparison(
        verdict=verdicts.overall(results, across, MEASURES[measure]),
        measure=measure,
        level=LEVEL,
        delay=terms.labels.delay,
        label_fraction=terms.labels.fraction,
        ask_rate=terms.labels.ask_rate,
        chunk_size=chunk_size,
        candidates=names,
        streams=results,
        across_streams=across,
        positive=positive,
    )


def _on_stream(source: str, runs: Runs, measure: str, chunk_size: int) -> StreamResult:
    if len({run.marks.records for run in runs.values()}) > 1:
        counts = ", ".join(f"{name} {run.marks.records:,}" for name, run in runs.items())
        raise ConfigError(f"{source}: the candidates must be judged on the same records, but got: {counts}")
    sign = MEASURES[measure].sign
    runs = dict(sorted(runs.items(), key=lambda item: -sign * item[1].marks.overall[measure]))
    summary, marks, *_ = next(iter(runs.values()))
    by_chunk = {
        each: _chunk_figures(np.array([run.marks.by_chunk[each] for run in runs.values()]), each)
        for each in marks.overall
    }
    candidates = [
        Standing(
            name=name,
            scores={each: _defined(score) for each, score in run.marks.overall.items()},
            chunks={each: figures[place] for each, figures in by_chunk.items()},
            seconds=run.seconds,
            state_bytes=run.state_bytes,
        )
        for place, (name, run) in enumerate(runs.items())
    ]
    shortest = max(2 * chunk_size, BLOCKS)
    testable = marks.records >= shortest and all(each.scores[measure] is not None for each in candidates)
    pairs = _pairs(runs, measure) if testable else []
    return StreamResult(
        source=source,
        records=summary.records,
        rejected=summary.rejected,
        judged=marks.records,
        chunks=marks.records // chunk_size,
        baselines=_baselines(summary, measure),
        candidates=candidates,
        pairs=pairs,
        verdict=verdicts.on_stream(candidates, pairs, measure, marks.records, shortest),
        warnings=list(dict.fromkeys(each for run in runs.values() for each in run.summary.warnings)),
    )


def _baselines(summary: Summary, measure: str) -> dict[str, dict[str, float | None]]:
    if summary.prediction and summary.prediction.positive and measure in OF_SCORES:
        return {"chance": {"average_precision": chance(summary.prediction), "roc_auc": 0.5}}
    if figures := summary.prediction:
        accuracies = {"majority": figures.majority_accuracy, "no_change": figures.no_change_accuracy}
        share = ratio(figures.judged, figures.judged + figures.left_out) or 0  # candidates are judged on all
        return {name: {"accuracy": accuracy and accuracy * share} for name, accuracy in accuracies.items()}
    if numbers := summary.regression:
        errors = {"mean": numbers.mean_baseline, "last_value": numbers.last_value_baseline}
        return {name: {"mae": each.mae, "rmse": each.rmse} for name, each in errors.items()}
    return {}


def _chunk_figures(scores: Floats, measure: str) -> list[ChunkFigures]:
    """`scores` is [candidate, chunk]. A chunk on which all tie is neither won nor lost."""
    scores = scores[:, ~np.isnan(scores).any(axis=0)].round(DIGITS)
    if not scores.size:
        return [ChunkFigures(0, 0, None, None) for _ in scores]
    merits = MEASURES[measure].sign * scores
    best, worst = merits == merits.max(axis=0), merits == merits.min(axis=0)
    largest = scores.max(axis=0)
    normalised = np.divide(scores, largest, out=np.ones_like(scores), where=largest > 0)
    columns = (best & ~worst).sum(1), (worst & ~best).sum(1), normalised.mean(1), scores.std(1)
    return [ChunkFigures(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def _pairs(runs: Runs, measure: str) -> list[Pair]:
    """Holm's correction covers every pair, because the leader was picked by looking at them all."""
    sign, pairs = MEASURES[measure].sign, []
    for ahead, behind in combinations(runs, 2):
        first, second = runs[ahead].marks, runs[behind].marks
        difference = abs(first.overall[measure] - second.overall[measure])
        estimate = significance.bootstrap_test(difference, sign * (first.resampled - second.resampled))
        pairs.append(Pair(ahead, behind, difference, *estimate, significant=False))
    for pair, p_value in zip(pairs, significance.holm([pair.p_value for pair in pairs]), strict=True):
        pair.p_value, pair.significant = p_value, p_value < LEVEL
    return pairs


def _across(names: list[str], merits: Floats) -> AcrossStreams:
    """`merits` is [stream, candidate], and more is better."""
    streams, ranked = len(merits), significance.ranks(merits)
    mean_ranks = ranked.mean(axis=0)
    if len(names) == 2:
        differences = merits[:, 0] - merits[:, 1]
        p_value, iman_davenport = significance.wilcoxon(differences), None
        # The test weighs each win by its size, so its winner is not always the one with more wins.
        sizes = significance.ranks(-np.abs(differences)[None])[0]
        order = [0, 1] if sizes @ np.sign(differences) >= 0 else [1, 0]
        against_first = [p_value]
    else:
        chi_square, f, f_p_value, p_value = significance.friedman(ranked)
        iman_davenport = ImanDavenport(chi_square, _defined(f), f_p_value)
        order = np.argsort(mean_ranks, kind="stable").tolist()
        against_first = significance.against_control(mean_ranks[order], 0, streams)
    candidates = [
        Ranked(names[index], float(mean_ranks[index]), p, p is not None and max(p, p_value) < LEVEL)
        for index, p in zip(order, [None, *against_first], strict=True)
    ]
    return AcrossStreams(
        test="wilcoxon" if len(names) == 2 else "friedman",
        streams=streams,
        p_value=p_value,
        significant=p_value < LEVEL,
        iman_davenport=iman_davenport,
        critical_difference=significance.critical_difference(streams, len(names)),
        candidates=candidates,
    )


def _defined(figure: float) -> float | None:
    return figure if np.isfinite(figure) else None
