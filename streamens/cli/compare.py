"""`streamens compare`."""

import os
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import typer

from streamens.cli.labels import (
    LabelsFlag,
    LabelsIdFlag,
    LabelsTimeFlag,
    TruthFlag,
    labels_file,
    with_default_label,
)
from streamens.cli.settings import CLUSTERS, JsonFlag, ReportFlag, Settings, takes_settings
from streamens.cli.terminal import print_json, progress_bar
from streamens.config.schema import Config
from streamens.errors import ConfigError

CANDIDATES = "Candidates (repeat a flag; every combination takes part)"


def _candidate_option(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=CANDIDATES)


Streams = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE", help="Files or river:NAME. Each is a stream.", show_default=False),
]
MethodsFlag = Annotated[
    list[str] | None,
    _candidate_option(
        "--method",
        metavar="NAME",
        help="A method, as in vote or vote:decision-tree+svm; a .toml file; or river:forest.ARFClassifier.",
    ),
]
ConsensusFlag = Annotated[
    list[str] | None,
    _candidate_option("--consensus", metavar="NAME", help="An anomaly consensus. Needs --anomaly-truth."),
]
ConfigsFlag = Annotated[
    list[Path] | None,
    _candidate_option("--config", "-c", metavar="FILE", help="A TOML file. Flags override it."),
]
SeedsFlag = Annotated[
    list[int] | None, _candidate_option("--seed", metavar="N", help="The seed of every random choice.")
]
MeasureFlag = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="What decides: accuracy (the default), balanced_accuracy or mse. "
        "With --positive, also average_precision or roc_auc. "
        "For a regression, mae (the default) or rmse. "
        "For anomalies, average_precision (the default) or roc_auc.",
    ),
]
LimitFlag = Annotated[int | None, typer.Option(min=1, metavar="N", help="Use each stream's first N rows.")]
WorkersFlag = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Runs at once. By default, one for each core.")
]


@takes_settings(
    omit=[
        "--config",
        "--method",
        "--consensus",
        "--seed",
        "--alert-rate",
        "--min-duration",
        "--keep",
        CLUSTERS,
    ]
)
def compare(
    sources: Streams,
    settings: Settings,
    methods: MethodsFlag = None,
    consensus: ConsensusFlag = None,
    configs: ConfigsFlag = None,
    seeds: SeedsFlag = None,
    measure: MeasureFlag = None,
    limit: LimitFlag = None,
    workers: WorkersFlag = None,
    labels: LabelsFlag = None,
    labels_id: LabelsIdFlag = None,
    labels_time: LabelsTimeFlag = None,
    truth: TruthFlag = None,
    json: JsonFlag = False,
    report: ReportFlag = None,
) -> None:
    """Run several methods over the same streams, and say whether they really differ."""
    from streamens.cli.comparison import print_comparison
    from streamens.evaluation.comparison.measures import OF_SCORES
    from streamens.evaluation.comparison.standings import conclude
    from streamens.run.comparison.candidates import Candidate, agree
    from streamens.run.comparison.running import run_all
    from streamens.run.replay.reporting import check_report, write_comparison

    if (file := labels_file(labels, labels_id, labels_time)) and (len(sources) > 1 or labels == "-"):
        raise ConfigError("--labels is one file, which each candidate reads afresh, for one SOURCE")
    settings = settings if configs else with_default_label(settings, file)
    choices: list[list[Any]] = [each or [None] for each in (configs, methods, consensus, seeds)]
    candidates = [
        Candidate(_name(each, choices), _config(settings, truth, *each)) for each in product(*choices)
    ]
    first = candidates[0].config
    named = [each for each in methods or () if not _is_file(each)]
    # Either score could be meant. It is the anomaly score, unless methods are entered with a positive class.
    is_of_score = (measure or "").replace("-", "_") in OF_SCORES and not (named and first.predict.positive)
    of_anomalies = len(consensus or ()) > 1 or (
        first.anomaly.truth is not None and (first.label is None or is_of_score)
    )
    if of_anomalies and named:
        raise ConfigError(f"--method {named[0]}: anomaly methods are entered with --consensus")
    terms = agree(candidates, of_anomalies, measure, limit)._replace(labels=file)
    if report:
        check_report(report, [*sources, labels, *(configs or ()), *filter(_is_file, methods or ())])

    with progress_bar() as show:
        runs = run_all(sources, candidates, terms, workers or _cores(), show)
    comparison = conclude(runs, terms.measure, terms.config, terms.positive)
    if json:
        print_json(comparison)
    else:
        print_comparison(comparison)
    if report:
        write_comparison(report, comparison, runs)


def _name(chosen: tuple[Any, ...], choices: list[list[Any]]) -> str:
    """Only what sets this candidate apart."""
    *names, seed = chosen
    parts = [*map(str, names), f"seed {seed}"]
    return " ".join(part for part, among in zip(parts, choices, strict=True) if len(among) > 1)


def _config(
    settings: Settings,
    truth: str | None,
    path: Path | None,
    method: str | None,
    consensus: str | None,
    seed: int | None,
) -> Config:
    predict: dict[str, Any] = {"method": method}
    if method and _is_file(method):
        path, predict = Path(method), {}
    elif method and ":" in method and not method.startswith("river:"):
        name, members = method.split(":", 1)
        predict = {"method": name, "members": members.split("+")}
    return settings.load(
        path, predict=predict, anomaly={"consensus": consensus}, labels={"truth": truth}, seed=seed
    )


def _is_file(method: str) -> bool:
    return method.lower().endswith(".toml")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
