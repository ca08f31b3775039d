"""A replay with its files: sources, outputs and checkpoints, opened and closed in a safe order."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from streamens.config.schema import Config
from streamens.evaluation.examples import Examples
from streamens.evaluation.summary import Summary
from streamens.run.checkpoints import Checkpoints
from streamens.run.inputs import open_source
from streamens.run.loop import Loop, Sink
from streamens.run.partitions.engines import Partitioned
from streamens.run.replay.outputs import Outputs
from streamens.run.replay.verdicts import LoopWithVerdicts, Verdicts, check_verdicts
from streamens.run.sources.files import fingerprint
from streamens.run.sources.label_columns import LabelsFile
from streamens.run.sources.labels_file import EVENT_FIELD, WithEventField, WithLabels
from streamens.run.sources.river import PREFIX
from streamens.run.sources.source import Source
from streamens.state.folder import CheckpointFolder


class Plan(NamedTuple):
    """What a replay reads and writes, beyond its configuration."""

    sources: list[str]
    outputs: dict[str, Path]  # by flag
    labels: LabelsFile | None = None
    limit: int | None = None
    key: str | None = None
    partitions: int = 1
    verdicts_after: str | None = None
    as_run: bool = False  # the labels are those that followed these very decisions


def open_input(plan: Plan, config: Config) -> tuple[Source, Config]:
    """The sources with any file of labels, and the configuration with what they know."""
    source, config = open_source(plan.sources, config, plan.limit)
    if plan.labels is not None:
        source = joined = WithLabels(source, plan.labels, config, plan.sources, plan.key)
        config = joined.config
    return source, config


def prepare(plan: Plan, config: Config) -> Loop:
    """Open the input and check it against the configuration. Nothing is written yet."""
    source, config = open_input(plan, config)
    if plan.verdicts_after is not None:
        check_verdicts(config)
        if config.event is None:
            source, config = WithEventField(source, EVENT_FIELD), replace(config, event=EVENT_FIELD)
    engine = None if plan.key is None else Partitioned(config, plan.key, plan.partitions)
    if plan.verdicts_after is None:
        replay = Loop(config, source, engine)
    else:
        replay = LoopWithVerdicts(config, source, engine, Verdicts(config, plan.verdicts_after, plan.key))
    if not plan.as_run:
        replay.simulate_blocks()
    return replay


def play(
    replay: Loop,
    plan: Plan,
    checkpoints: Path | None = None,
    sinks: Sequence[Sink] = (),
    stopped: Callable[[], bool] = lambda: False,
) -> Summary:
    """Run the replay into its outputs, going on from the checkpoint in `checkpoints` if there is one."""
    with ExitStack() as stack:
        outputs, saver = Outputs(replay, plan.outputs), None
        if checkpoints is not None:
            outputs.check_resumable()
            folder = stack.enter_context(closing(CheckpointFolder(checkpoints)))
            saver = Checkpoints(folder, replay, outputs, plan.sources, _fixed(plan, replay.config))
            saver.resume()
        replay.warm_start()
        stack.enter_context(outputs.opened())

        def follow_rules() -> None:
            if replay.rule_files.apply_to(replay.engines()) and saver:
                saver.save()  # or a resumed run would apply the change to earlier records

        examples = Examples(replay.source.number)
        sinks = [outputs, *([examples] if replay.config.acts else []), *sinks]
        summary = replay.run(sinks, stopped, [follow_rules, *([saver.save_if_due] if saver else [])])
        if saver:
            saver.save()
        if summary.money:
            summary.money.examples = examples.largest()
        return summary


def _fixed(plan: Plan, config: Config) -> dict[str, Any]:
    """What may not change between runs, by the name that a refusal gives it."""
    return {
        "--key": plan.key,
        "--partitions": plan.partitions,
        "--labels": plan.labels and fingerprint(plan.labels.path)["sha256"],
        "--labels-id": plan.labels and plan.labels.id,
        "--labels-time": plan.labels and plan.labels.time,
        "--limit (with --labels)": plan.labels and plan.limit,
        "the seed of the river: source": config.seed if plan.sources[0].startswith(PREFIX) else None,
        "anomaly.truth": config.anomaly.truth,
        "predict.positive": config.predict.positive,
        "labels.truth": config.labels.truth,
        "--verdicts-after": plan.verdicts_after,
        "--as-run": plan.as_run,
    }
