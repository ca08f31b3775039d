"""What is kept of one candidate's pass over one stream."""

from array import array
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamens.arrays import grown
from streamens.evaluation.comparison.measures import OF_NUMBERS, OF_PREDICTIONS, OF_SCORES, Measure, Tally
from streamens.evaluation.significance import BLOCKS, Floats, resampled_blocks
from streamens.evaluation.timeline import SPANS, Timeline
from streamens.outcome import NO_CLASS, Judged, JudgedNumbers, Outcome

MOST_KEPT = 1 << 16  # anomaly scores of each kind, normal and anomalous; past that, an even sample
LEVELS = 4096  # of a positive class's score, even in its log odds
MOST_LOG_ODDS = 14.0  # one in a million, as far as the output's six digits go
_SHUFFLED_BLOCKS = np.random.default_rng(0).permutation(np.arange(4096 * BLOCKS) % BLOCKS)


class Marks(NamedTuple):
    """How a candidate did, by the name of each measure."""

    records: int  # those with a truth to be held against
    overall: dict[str, float]
    by_chunk: dict[str, Floats]
    resampled: Floats  # the deciding measure, on each resample of the blocks


class Scorecard:
    """Takes outcomes, and cuts their records into chunks however they were batched."""

    measures: Mapping[str, Measure]

    def __init__(self, chunk_size: int) -> None:
        self._chunk_size = chunk_size
        self._records = self._withdrawn = 0
        self._unfinished: list[NDArray[Any]] = []
        self._by_chunk = {name: array("d") for name in self.measures}

    def add(self, outcome: Outcome) -> None:
        columns = self._columns(outcome)
        self._keep(np.arange(self._records, self._records + len(columns[0])), *columns)
        self._records += len(columns[0])
        if self._unfinished:
            columns = [np.concatenate(pair) for pair in zip(self._unfinished, columns, strict=True)]
        whole = len(columns[0]) // self._chunk_size * self._chunk_size
        for start in range(0, whole, self._chunk_size):
            tally = self._tally(*(column[start : start + self._chunk_size] for column in columns))
            for name, measure in self.measures.items():
                self._by_chunk[name].append(measure.of(tally))
        self._unfinished = [column[whole:] for column in columns]

    def marks(self, deciding: str) -> Marks:
        """A resample errs twice over: once for the stream's randomness, and once for the seed's.

        Some of a seed's effect lasts the whole stream, so no resampling of stretches can see it. Under
        different seeds it has measured about as large as the noise between single records, which is what
        resampling the scattered blocks gives.
        """
        stretches, scattered = self._blocks()
        overall = {name: measure.of(stretches.sum(axis=0)) for name, measure in self.measures.items()}
        of, draws = self.measures[deciding].of, resampled_blocks()
        resampled = [
            of(np.tensordot(drawn, stretches, 1)) + of(np.tensordot(other, scattered, 1)) - overall[deciding]
            for drawn, other in zip(draws, draws[::-1], strict=True)
        ]
        by_chunk = {name: np.array(values) for name, values in self._by_chunk.items()}
        return Marks(self._records - self._withdrawn, overall, by_chunk, np.array(resampled))

    def _columns(self, outcome: Outcome) -> list[NDArray[Any]]:
        """What the other methods need of each record that has a truth."""
        raise NotImplementedError

    def _tally(self, *columns: NDArray[Any]) -> Tally:
        raise NotImplementedError

    def _keep(self, positions: NDArray[np.int64], *columns: NDArray[Any]) -> None:
        raise NotImplementedError

    def _blocks(self) -> tuple[Tally, Tally]:
        """What was kept, as BLOCKS tallies of consecutive stretches, and as BLOCKS of scattered records."""
        raise NotImplementedError


class PredictionCard(Scorecard):
    """A record with no prediction is wrong, and has a squared error of 1."""

    measures = OF_PREDICTIONS
    _rows = 3  # of its tally
    _spans = SPANS

    def __init__(self, chunk_size: int) -> None:
        super().__init__(chunk_size)
        self._timelines = [Timeline(spans=self._spans) for _ in range(self._rows)]
        self._scattered = np.zeros((BLOCKS, self._rows, 1))
        self._overturned = np.zeros((self._rows, 1))

    def add(self, outcome: Outcome) -> None:
        """A chunk's figures stay as they were first judged. The overall ones lose what is overturned."""
        super().add(outcome)
        if outcome.overturned is not None:
            columns = self._columns(outcome._replace(judged=outcome.overturned))
            tally = self._tally(*columns)
            shape = self._rows, max(tally.shape[1], self._overturned.shape[1])
            self._overturned = grown(self._overturned, shape) + grown(tally.astype(np.float64), shape)
            self._withdrawn += len(columns[0])

    def _columns(self, outcome: Outcome) -> list[NDArray[Any]]:
        assert isinstance(outcome.judged, Judged)
        _, truth, predicted, probabilities, *_ = outcome.judged
        of_truth = probabilities[np.arange(len(truth)), truth].astype(np.float64)
        return [truth, np.ones(len(truth)), truth == predicted, (1 - of_truth) ** 2]

    def _tally(self, *columns: NDArray[Any]) -> Tally:
        truth, *figures = columns
        return np.array([np.bincount(truth, figure) for figure in figures])

    def _keep(self, positions: NDArray[np.int64], *columns: NDArray[Any]) -> None:
        truth, *figures = columns
        for timeline, figure in zip(self._timelines, figures, strict=True):
            timeline.add(positions, truth, figure)
        self._scattered = grown(self._scattered, (BLOCKS, self._rows, self._timelines[0].totals.shape[1]))
        for row, figure in enumerate(figures):
            np.add.at(self._scattered[:, row], (_scatter(positions), truth), figure.astype(np.float64))

    def _blocks(self) -> tuple[Tally, Tally]:
        spans = np.stack([timeline.totals for timeline in self._timelines], axis=1)
        stretches = np.array([block.sum(axis=0) for block in np.array_split(spans, BLOCKS)])
        # Which block held an overturned judgement is not kept, so each gives up its share.
        totals = stretches.sum(axis=0)
        left = 1 - grown(self._overturned, totals.shape) / np.where(totals, totals, 1)
        return stretches * left, self._scattered * left


class NumberCard(PredictionCard):
    """Records with no prediction are left out. They are the same ones for every candidate."""

    measures = OF_NUMBERS

    def _columns(self, outcome: Outcome) -> list[NDArray[Any]]:
        assert isinstance(outcome.judged, JudgedNumbers)
        truth, predicted, *_ = outcome.judged.answered()
        errors = np.abs(predicted - truth)
        return [np.zeros(len(truth), dtype=np.int64), np.ones(len(truth)), errors, errors**2]


class PositiveCard(PredictionCard):
    """Tallies by level of the positive class's score. Records with no prediction count for nothing."""

    measures = OF_SCORES
    _rows = 2
    _spans = 256  # each holds every level, and they are only needed to make the blocks

    def _columns(self, outcome: Outcome) -> list[NDArray[Any]]:
        judged = outcome.judged
        assert isinstance(judged, Judged)
        scores = np.zeros(len(judged.truth))
        if judged.positive != NO_CLASS:
            scores = judged.probabilities[:, judged.positive].astype(np.float64).clip(0, 1)
        with np.errstate(divide="ignore"):
            log_odds = np.log(scores / (1 - scores)).clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)
        levels = np.rint((MOST_LOG_ODDS - log_odds) / (2 * MOST_LOG_ODDS) * (LEVELS - 1)).astype(np.int64)
        is_positive, is_predicted = judged.truth == judged.positive, judged.predicted != NO_CLASS
        return [levels, is_predicted & ~is_positive, is_predicted & is_positive]


class AnomalyCard(Scorecard):
    """Which records are kept depends on the truth alone, so every candidate keeps the same ones."""

    measures = OF_SCORES

    def __init__(self, chunk_size: int) -> None:
        super().__init__(chunk_size)
        self._seen, self._stride = [0, 0], [1, 1]
        self._kept = [np.empty((0, 2)), np.empty((0, 2))]  # for each kind: [record, its position and score]

    def _columns(self, outcome: Outcome) -> list[NDArray[Any]]:
        assert outcome.anomaly_truth is not None
        known = ~np.isnan(outcome.anomaly_truth)
        return [outcome.anomaly_truth[known] == 1, outcome.table["anomaly_score"].to_numpy()[known]]

    def _tally(self, *columns: NDArray[Any]) -> Tally:
        anomalous, scores = columns
        return np.squeeze(_by_level(anomalous, scores, np.zeros(len(scores), dtype=np.int64), 1), axis=0)

    def _keep(self, positions: NDArray[np.int64], *columns: NDArray[Any]) -> None:
        anomalous, scores = columns
        for kind in (0, 1):
            new = np.column_stack([positions, scores])[anomalous == kind]
            stride = self._stride[kind]
            self._kept[kind] = np.vstack([self._kept[kind], new[-self._seen[kind] % stride :: stride]])
            self._seen[kind] += len(new)
            while len(self._kept[kind]) > MOST_KEPT:
                self._kept[kind] = self._kept[kind][::2]
                self._stride[kind] *= 2

    def _blocks(self) -> tuple[Tally, Tally]:
        positions, scores = np.vstack(self._kept).T
        anomalous = np.arange(len(scores)) >= len(self._kept[0])
        positions = positions.astype(np.int64)
        stretches, scattered = (
            _by_level(anomalous, scores, block, BLOCKS) * np.array(self._stride)[:, None]
            for block in (positions * BLOCKS // max(self._records, 1), _scatter(positions))
        )
        return stretches, scattered


def card_for(measure: str, of_anomalies: bool, chunk_size: int) -> Scorecard:
    kinds = [AnomalyCard] if of_anomalies else [PredictionCard, NumberCard, PositiveCard]
    return next(kind for kind in kinds if measure in kind.measures)(chunk_size)


def _scatter(positions: NDArray[np.int64]) -> NDArray[np.int64]:
    """A block for each position, by a fixed shuffle, so that no rhythm in the stream lines up with it."""
    return _SHUFFLED_BLOCKS[positions % len(_SHUFFLED_BLOCKS)]


def _by_level(anomalous: NDArray[np.bool_], scores: Floats, block: NDArray[np.int64], blocks: int) -> Tally:
    """[block, kind, level]. Each anomaly's score is a level, and so is each gap between them."""
    scored = ~np.isnan(scores)
    anomalous, keys, block = anomalous[scored], -scores[scored], block[scored]
    steps = np.unique(keys[anomalous])
    level = np.searchsorted(steps, keys, "left") + np.searchsorted(steps, keys, "right")
    tallies = np.zeros((blocks, 2, 2 * len(steps) + 1))
    np.add.at(tallies, (block, anomalous.astype(np.int64), level), 1.0)
    return tallies
