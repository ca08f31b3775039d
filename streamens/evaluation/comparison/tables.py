"""A comparison as tables of text, for the terminal and the report alike."""

from typing import NamedTuple

from streamens.evaluation.comparison.measures import MEASURES, OF_SCORES
from streamens.evaluation.comparison.results import AcrossStreams, Comparison, StreamResult
from streamens.evaluation.wording import counted, decimal, p_value, size, teaching


class Grid(NamedTuple):
    """The first column names each row, and the others hold figures."""

    header: list[str]
    rows: list[list[str]]


def terms(comparison: Comparison) -> str:
    labels = teaching(comparison.delay, comparison.label_fraction, comparison.ask_rate)
    chunks = f"A chunk is {comparison.chunk_size:,} records."
    if comparison.positive is not None:
        return f"Scores for {comparison.positive!r} are ranked, from the first label on. {labels} {chunks}"
    return chunks if comparison.measure in OF_SCORES else f"{labels} {chunks}"


def extent(stream: StreamResult) -> str:
    rejected = f", {stream.rejected:,} rejected" if stream.rejected else ""
    return f"{counted(stream.judged, 'record')} judged, {counted(stream.chunks, 'whole chunk')}{rejected}"


def scores(stream: StreamResult) -> Grid:
    measures = {name: MEASURES[name] for name in stream.candidates[0].scores}
    rows = [
        [
            each.name,
            *(measure.show(each.scores[name]) for name, measure in measures.items()),
            f"{each.seconds:,.2f} s",
            size(each.state_bytes),
        ]
        for each in stream.candidates
    ]
    for baseline, figures in stream.baselines.items():
        cells = [measure.show(figures[name]) if name in figures else "" for name, measure in measures.items()]
        rows.append([f"{baseline.replace('_', '-')} baseline", *cells, "", ""])
    return Grid(["candidate", *(measure.title for measure in measures.values()), "time", "state size"], rows)


def chunks(stream: StreamResult, deciding: str) -> Grid:
    """Chunks are won and lost on the deciding measure. `--json` has them for every measure."""
    names = [name for name in stream.candidates[0].chunks if name in (deciding, "accuracy", "mse")]
    rows = [
        [
            each.name,
            f"{each.chunks[deciding].won:,}",
            f"{each.chunks[deciding].lost:,}",
            decimal(each.chunks[deciding].deviation, 4),
            *(decimal(each.chunks[name].normalised, 4) for name in names),
        ]
        for each in stream.candidates
    ]
    titles = [f"normalised {'MSE' if name == 'mse' else MEASURES[name].title}" for name in names]
    return Grid(["candidate", "chunks won", "chunks lost", "deviation", *titles], rows)


def ranking(across: AcrossStreams) -> Grid:
    rows = [
        [each.name, f"{each.mean_rank:.2f}", "" if each.p_value is None else p_value(each.p_value)]
        for each in across.candidates
    ]
    return Grid(["candidate", "mean rank", "p against the first"], rows)
