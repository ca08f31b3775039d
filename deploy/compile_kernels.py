"""Fill numba's cache by replaying the examples with every method, member and consensus.

Usage: python compile_kernels.py replay_data
"""

import sys
from pathlib import Path

from streamens.config.loading import load_config
from streamens.detect.consensus import CONSENSUS
from streamens.predict.members.registry import MEMBERS
from streamens.predict.registry import METHODS
from streamens.runtime.resume import Plan
from streamens.runtime.session import prepare

ROWS = 3000  # enough for every stage to leave its warm-up


def replay(data: Path, **settings: object) -> None:
    config = load_config(data.with_suffix(".toml"), settings)
    prepare(Plan([str(data)], outputs={}, limit=ROWS), config).run()


def main(examples: Path) -> None:
    for data in [*examples.glob("*.csv"), *examples.glob("*.jsonl")]:
        replay(data)
    choices = [{"method": method} for method in METHODS] + [{"members": [member]} for member in MEMBERS]
    for predict in choices:
        replay(examples / "payments.csv", predict=predict, anomaly={"enabled": False})
    replay(examples / "payments.csv", labels={"ask_rate": 0.1})
    for consensus in CONSENSUS:
        replay(examples / "logins.csv", anomaly={"consensus": consensus})
    replay(examples / "logins.csv", anomaly={"feedback": "attack"})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
