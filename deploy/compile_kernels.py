"""Fill numba's cache by replaying the examples with every method, member and consensus.

Usage: python compile_kernels.py replay_data
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from streamens.config.loading import load_config
from streamens.detect.consensus import CONSENSUS
from streamens.models.catalogue.members.registry import MEMBERS
from streamens.models.catalogue.registry import METHODS, PANELS, REGRESSION_METHODS
from streamens.runtime.resume import Plan
from streamens.runtime.session import play, prepare

ROWS = 3000  # enough for every stage to leave its warm-up


def replay(data: Path, checkpoint: Path | None = None, **settings: object) -> None:
    config = load_config(data.with_suffix(".toml"), settings)
    plan = Plan([str(data)], outputs={}, limit=ROWS)
    play(run := prepare(plan, config), plan, checkpoint)
    run.engine.score_few([{}, {}])  # the scoring service's kernels


def main(examples: Path) -> None:
    for data in [*examples.glob("*.csv"), *examples.glob("*.jsonl")]:
        replay(data)
    choices = [{"method": method} for method in METHODS if method not in PANELS]
    choices += [{"members": [member]} for member in MEMBERS]
    for predict in choices:
        replay(examples / "payments.csv", predict=predict, anomaly={"enabled": False})
    choices = [{"method": method} for method in REGRESSION_METHODS]
    choices += [{"members": [member]} for member in ("forest-rc", "random-trees")]
    for predict in choices:
        replay(examples / "demand.csv", predict=predict, anomaly={"enabled": False})
    replay(examples / "payments.csv", labels={"ask_rate": 0.1})
    replay(examples / "payments.csv", predict={"review_rate": "20/1d"})
    with TemporaryDirectory() as folder:
        replay(examples / "payments.csv", Path(folder))
        for method in PANELS:
            replay(examples / "payments.csv", predict={"method": method, "warm_start": [folder]})
    for consensus in CONSENSUS:
        replay(examples / "logins.csv", anomaly={"consensus": consensus})
    replay(examples / "host_metrics.csv", clusters={"count": "auto"})
    replay(examples / "logins.csv", anomaly={"feedback": "attack"})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
