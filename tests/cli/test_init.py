import re
import tomllib

import pytest

from streamens.config.loading import load_config
from tests.cli.running import SAMPLES, first_lines, refusal, run, summary_of


@pytest.mark.parametrize("name", ["payments.csv", "host_metrics.csv", "logins.csv", "deliveries.jsonl"])
def test_replay_accepts_it_as_it_stands(tmp_path, name):
    source, config = first_lines(name, 600, tmp_path / name), tmp_path / "config.toml"
    config.write_text(run("init", source).out)
    assert summary_of(source, "--config", config)["roles"]["time"] == "time"


def test_it_holds_the_flags_and_what_was_recognised():
    text = run("init", SAMPLES / "payments.csv", "--label", "outcome", "--ignore", "card", "--delay", "5").out
    settings = {key: value for key, value in tomllib.loads(text).items() if value}
    roles = {"label": "outcome", "id": "payment_id", "time": "time"}
    assert settings == roles | {"fields": {"ignore": ["card"]}, "labels": {"delay": 5}}
    assert re.search(r"^#   merchant +category$", text, re.MULTILINE)


def test_every_commented_key_is_valid(tmp_path):
    text = run("init", SAMPLES / "payments.csv").out
    (path := tmp_path / "all.toml").write_text(re.sub(r"^# (?=\w+ = |\[)", "", text, flags=re.MULTILINE))
    config = load_config(path)
    assert config.rules and config.windows and config.kafka and config.predict.threshold


def test_odd_names_stay_inside_their_strings(tmp_path):
    name = 'a"\\\n[kafka]\x7f 😀'
    (source := tmp_path / "in.csv").write_text('x,"{}"\n1,yes\n2,no\n'.format(name.replace('"', '""')))
    assert tomllib.loads(run("init", source, "--label", name).out)["label"] == name
    assert "kafka" not in tomllib.loads(run("init", source).out)


def test_an_unknown_label_is_refused():
    assert "Did you mean 'outcome'" in refusal("init", SAMPLES / "payments.csv", "--label", "outcomes")
