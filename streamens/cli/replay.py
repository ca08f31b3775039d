"""`streamens replay`."""

from pathlib import Path
from typing import Annotated

import typer

from streamens.cli.settings import FLAGS, PREDICTION, JsonFlag, Settings, Sources, takes_settings
from streamens.cli.terminal import print_json, progress_bar, stop_on_signal
from streamens_connectors.errors import ConfigError, InputError

LONG_RUNS, AS_ON_KAFKA = "Long runs", "As on Kafka"
MAX_PARTITIONS = 1024  # each has a whole pipeline in memory

OutputFlag = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", metavar="FILE", help="Write each record's result: .csv, .jsonl or .parquet."
    ),
]
RejectionsFlag = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write every rejected row's place and cause.")
]
LimitFlag = Annotated[
    int | None, typer.Option(metavar="N", help="Stop after this many rows.", rich_help_panel=LONG_RUNS)
]
CheckpointFlag = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Save progress here, and resume from it.", rich_help_panel=LONG_RUNS),
]
LabelsFlag = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="Join labels from this file by id and time.", rich_help_panel=AS_ON_KAFKA
    ),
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


@takes_settings()
def replay(
    sources: Sources,
    settings: Settings,
    output: OutputFlag = None,
    rejections: RejectionsFlag = None,
    json: JsonFlag = False,
    limit: LimitFlag = None,
    checkpoint: CheckpointFlag = None,
    labels: LabelsFlag = None,
    key: KeyFlag = None,
    partitions: PartitionsFlag = None,
) -> None:
    """Run a file through the pipeline, and see what it would have done.

    Each record is predicted and scored for anomaly, and only then learnt from.
    """
    config = settings.load()
    if (key is None) != (partitions is None):
        raise ConfigError("--key and --partitions go together")
    if limit is not None and limit < 1:
        raise ConfigError(f"--limit is at least 1, not {limit}")
    if partitions is not None and not 1 <= partitions <= MAX_PARTITIONS:
        raise ConfigError(f"--partitions is from 1 to {MAX_PARTITIONS}, not {partitions}")

    from streamens.cli.summary import print_summary
    from streamens.runtime.outputs import OUTPUT, REJECTIONS, check_paths
    from streamens.runtime.resume import Plan
    from streamens.runtime.session import play, prepare

    outputs = {flag: path for flag, path in {OUTPUT: output, REJECTIONS: rejections}.items() if path}
    check_paths(outputs, [*sources, labels, settings.path])
    plan = Plan(sources, outputs, labels, limit, key, partitions or 1)
    run = prepare(plan, config)
    if run.config.label is None and (idle := [f for f in settings.given if FLAGS[f].group == PREDICTION]):
        raise ConfigError(f"{idle[0]} is about prediction, so name the field to predict with --label")
    with stop_on_signal() as stopped, progress_bar() as show:
        summary = play(run, plan, checkpoint, [lambda _: show(run.rows, run.source.progress)], stopped)
    if json:
        print_json(summary)
    else:
        print_summary(summary)
    if not summary.complete:
        raise typer.Exit(1)
    if summary.rejected and not summary.records:
        first = summary.rejections[0]
        raise InputError(f"every row was rejected. The first: {first.place}: {first.cause}")
