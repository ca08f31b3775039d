"""`--report`: refused at the start if it cannot be made, recorded during the run, and written at the end."""

from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path

from streamens.engine import Engine
from streamens.errors import ConfigError, OutputError
from streamens.evaluation.comparison.results import Comparison
from streamens.evaluation.comparison.standings import Runs
from streamens.evaluation.report.recording import Recording, Replayed
from streamens.evaluation.summary import Summary
from streamens.run.loop import Loop
from streamens.run.replay.outputs import check_paths
from streamens.run.sources.source import InPieces

REPORT = "--report"
# Weights can only be read between batches, so a batch is cut to this share of the stream so far.
PIECE_SHARE = 1 / 64
SMALLEST_PIECE = 64


def check_report(path: Path, others: Iterable[str | Path | None]) -> None:
    """`others` are the files that the run reads or writes."""
    if find_spec("matplotlib") is None:
        raise ConfigError(f"{REPORT} needs matplotlib: pip install matplotlib")
    check_paths({REPORT: path}, others)


def record(replay: Loop) -> Recording:
    """The sink to run the replay with. The pipeline's results stay the same."""
    replay.source = InPieces(replay.source, lambda rows: max(int(rows * PIECE_SHARE), SMALLEST_PIECE))
    return Recording(replay.config, replay.engine.status)


def write_replay(
    path: Path, sources: list[str], replay: Loop, recording: Recording, summary: Summary
) -> None:
    from streamens.evaluation.report.page import replay_page

    insight = replay.engine.insight() if isinstance(replay.engine, Engine) else None
    ranking = replay.evaluation.anomaly.ranking
    _write(path, replay_page(Replayed(sources, replay.config, summary, recording, ranking, insight)))


def write_comparison(path: Path, comparison: Comparison, runs: Mapping[str, Runs]) -> None:
    from streamens.evaluation.report.page import comparison_page

    _write(path, comparison_page(comparison, runs))


def _write(path: Path, page: str) -> None:
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise OutputError(f"{path}: {error.strerror}") from None
