"""`streamens replay`."""

import logging
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from streamens.cli.labels import (
    FinalAfterFlag,
    LabelsFlag,
    LabelsIdFlag,
    LabelsTimeFlag,
    TruthFlag,
    VerdictsFlag,
    labels_file,
    with_default_label,
)
from streamens.cli.settings import (
    ANOMALIES,
    FILES,
    FLAGS,
    JsonFlag,
    ReportFlag,
    Settings,
    Sources,
    takes_settings,
)
from streamens.cli.startup import import_arrow_without_pandas
from streamens.cli.terminal import print_json, progress_bar, stop_on_signal
from streamens.errors import ConfigError, InputError

LONG_RUNS, AS_ON_KAFKA = "Long runs", "As on Kafka"
ABOUT_LABELS = ("predict.", "labels.")
MAX_PARTITIONS = 1024  # each has a whole pipeline in memory

OutputFlag = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="FILE", help="Write the results: .csv, .jsonl or .parquet."),
]
RejectionsFlag = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write every rejected row's place and cause.", rich_help_panel=FILES),
]
IncidentsFlag = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Track incidents, and write an event when one opens, worsens or closes.",
        rich_help_panel=ANOMALIES,
    ),
]
DetailsFlag = Annotated[bool, typer.Option("--details", help="Also print thresholds, voters and fields.")]
LimitFlag = Annotated[
    int | None, typer.Option(metavar="N", help="Stop after this many rows.", rich_help_panel=LONG_RUNS)
]
CheckpointFlag = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Save progress here, and resume from it.", rich_help_panel=LONG_RUNS),
]
MetricsPortFlag = Annotated[
    int | None,
    typer.Option(metavar="PORT", help="Serve Prometheus metrics meanwhile.", rich_help_panel=LONG_RUNS),
]
KeyFlag = Annotated[
    str | None,
    typer.Option(
        metavar="COL", help="Split by this field, one model a partition.", rich_help_panel=AS_ON_KAFKA
    ),
]
PartitionsFlag = Annotated[
    int | None,
    typer.Option(metavar="N", help="How many partitions --key fills.", rich_help_panel=AS_ON_KAFKA),
]
NoShareFlag = Annotated[
    bool, typer.Option("--no-share", help="Let each partition learn alone.", rich_help_panel=AS_ON_KAFKA)
]
AsRunFlag = Annotated[
    bool,
    typer.Option(
        "--as-run", help="The blocks were really made: learn every label.", rich_help_panel=AS_ON_KAFKA
    ),
]


@takes_settings()
def replay(
    sources: Sources,
    settings: Settings,
    output: OutputFlag = None,
    rejections: RejectionsFlag = None,
    incidents: IncidentsFlag = None,
    report: ReportFlag = None,
    details: DetailsFlag = False,
    json: JsonFlag = False,
    limit: LimitFlag = None,
    checkpoint: CheckpointFlag = None,
    metrics_port: MetricsPortFlag = None,
    labels: LabelsFlag = None,
    labels_id: LabelsIdFlag = None,
    labels_time: LabelsTimeFlag = None,
    truth: TruthFlag = None,
    final_after: FinalAfterFlag = None,
    verdicts_after: VerdictsFlag = None,
    key: KeyFlag = None,
    partitions: PartitionsFlag = None,
    no_share: NoShareFlag = False,
    as_run: AsRunFlag = False,
) -> None:
    """Run a file through the pipeline, and see what it would have done.

    Each record is predicted and scored for anomaly, and only then learnt from.
    A SOURCE is CSV, JSON Lines, Parquet, ARFF or Avro; -; river:NAME; kafka:CONFIG; or prometheus:URL.
    """
    import_arrow_without_pandas()
    file = labels_file(labels, labels_id, labels_time)
    settings = with_default_label(settings.for_sources(sources), file)
    of_labels = {"truth": truth, "final_after": final_after, "share": False if no_share else None}
    config = settings.load(
        incidents={"enabled": True} if incidents else None,
        labels={name: value for name, value in of_labels.items() if value is not None},
    )
    if "--min-duration" in settings.given and not config.incidents.enabled:
        raise ConfigError("--min-duration is about incidents, so turn them on with --incidents FILE")
    if (key is None) != (partitions is None):
        raise ConfigError("--key and --partitions go together")
    if "--share" in settings.given and key is None:
        raise ConfigError("--share is between partitions, so give --key and --partitions")
    _check_range("--limit", limit, 1, sys.maxsize)
    _check_range("--partitions", partitions, 1, MAX_PARTITIONS)
    _check_range("--metrics-port", metrics_port, 0, 65_535)

    from streamens.cli.summary import print_summary
    from streamens.compiled.ahead import helped
    from streamens.compiled.declared import packages_for
    from streamens.run.loop import Sink
    from streamens.run.replay.outputs import INCIDENTS, OUTPUT, REJECTIONS, check_paths
    from streamens.run.replay.session import Plan, play, prepare

    named = {OUTPUT: output, REJECTIONS: rejections, INCIDENTS: incidents}
    outputs = {flag: path for flag, path in named.items() if path}
    inputs = [*sources, labels, settings.path, *(config.decisions.files if config.decisions else ())]
    check_paths(outputs | ({"--report": report} if report else {}), inputs)
    if report:
        from streamens.run.replay import reporting  # slow to import

        reporting.check_report(report, [])
    plan = Plan(sources, outputs, file, limit, key, partitions or 1, verdicts_after, as_run)
    run = prepare(plan, config)
    if not run.config.predicts and (
        idle := [f for f in settings.given if FLAGS[f].key.startswith(ABOUT_LABELS)]
    ):
        raise ConfigError(f"{idle[0]} is about prediction, so name the field to predict with --label")
    recording = reporting.record(run) if report else None
    with ExitStack() as stack:
        stopped, show = stack.enter_context(stop_on_signal()), stack.enter_context(progress_bar())
        stack.enter_context(helped(packages_for(run.config)))
        sinks: list[Sink] = [lambda _: show(run.rows, run.progress)]
        if recording:
            sinks.append(recording)
        if metrics_port is not None:
            from streamens.run.metrics.replay import watch

            watcher = stack.enter_context(watch(run, metrics_port, stopped))
            logging.getLogger("streamens").info("Metrics at %s", watcher.url)
            sinks.append(watcher.observe)
            stopped = watcher.stopped
        summary = play(run, plan, checkpoint, sinks, stopped)
    if report and recording:
        reporting.write_replay(report, sources, run, recording, summary)
    if json:
        print_json(summary)
    else:
        print_summary(summary, details)
    if not summary.complete:
        raise typer.Exit(1)
    if summary.rejected and not summary.records:
        first = summary.rejections[0]
        raise InputError(f"every row was rejected. The first: {first.place}: {first.cause}")
    if summary.failure and not (limit and checkpoint):  # that is one stretch of a longer run
        raise InputError(summary.failure)


def _check_range(flag: str, value: int | None, least: int, most: int) -> None:
    if value is not None and not least <= value <= most:
        bound = f"at least {least}" if value < least else f"at most {most}"
        raise ConfigError(f"{flag} is {bound}, not {value}")
