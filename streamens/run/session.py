"""A replay with its files: sources, outputs and checkpoints, opened and closed in a safe order."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from streamens.config.schema import Config
from streamens.evaluation.summary import Summary
from streamens.run.labels_file import WithLabels
from streamens.run.outputs import Outputs
from streamens.run.partitions import Partitioned
from streamens.run.replay import Observer, Replay
from streamens.run.resume import Plan, Resumer
from streamens.run.source import BatchSource, open_source
from streamens.state.folder import CheckpointFolder


def open_input(plan: Plan, config: Config) -> tuple[BatchSource, Config]:
    """The sources with any file of labels, and the configuration with what they know."""
    source, config = open_source(plan.sources, config, plan.limit)
    if plan.labels is not None:
        source = joined = WithLabels(source, plan.labels, config)
        config = joined.config
    return source, config


def prepare(plan: Plan, config: Config) -> Replay:
    """Open the input and check it against the configuration. Nothing is written yet."""
    source, config = open_input(plan, config)
    return Replay(
        config, source, None if plan.key is None else Partitioned(config, plan.key, plan.partitions)
    )


def play(
    replay: Replay,
    plan: Plan,
    checkpoints: Path | None = None,
    observers: Sequence[Observer] = (),
    stopped: Callable[[], bool] = lambda: False,
) -> Summary:
    """Run the replay into its outputs, going on from the checkpoint in `checkpoints` if there is one."""
    with ExitStack() as stack:
        if checkpoints is None:
            replay.warm_start()
            outputs = stack.enter_context(closing(Outputs(replay, plan.outputs, {})))
            return replay.run([outputs, *observers], stopped)
        resumer = Resumer(stack.enter_context(closing(CheckpointFolder(checkpoints))), replay, plan)
        covered = resumer.restore()
        replay.warm_start()
        outputs = stack.enter_context(closing(Outputs(replay, plan.outputs, covered)))
        summary = replay.run([outputs, lambda _: resumer.save_if_due(outputs), *observers], stopped)
        resumer.save(outputs)
        return summary
