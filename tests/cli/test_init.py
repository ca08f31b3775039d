import json
import re
import tomllib

import numpy as np
import pyarrow as pa
import pyarrow.csv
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


ROWS = 10_000
RANDOM = np.random.default_rng(0)
SERIAL, AMOUNT = np.arange(ROWS), RANDOM.lognormal(3, 1, ROWS).round(2)


def drawn(values):
    return RANDOM.integers(values, size=ROWS)


def spelt(spelling, numbers):
    return [spelling.format(number) for number in numbers]


def proposal(tmp_path, columns, *flags, rows=SERIAL):
    pyarrow.csv.write_csv(pa.table(columns | {"amount": AMOUNT}).take(rows), source := tmp_path / "in.csv")
    settings = tomllib.loads(run("init", source, *flags).out)
    assert "ignore" not in settings["fields"]
    return settings.get("id"), sorted(settings["fields"].get("category", []))


@pytest.mark.parametrize(
    ("columns", "record", "entities"),
    [
        (
            {"CUSTOMER_ID": drawn(5000), "TERMINAL_ID": drawn(10_000), "TRANSACTION_ID": SERIAL},
            "TRANSACTION_ID",
            ["CUSTOMER_ID", "TERMINAL_ID"],
        ),
        ({"customer_id": drawn(10**6)}, None, ["customer_id"]),
        ({"user_id": drawn(10**15), "event_id": drawn(10**15)}, "event_id", ["user_id"]),
        ({"customer_id": SERIAL}, "customer_id", []),
        ({"id": SERIAL, "trace_id": drawn(10**15)}, "id", []),
        ({"from": spelt("{:032x}", drawn(50_000)), "region_id": drawn(9)}, None, ["from", "region_id"]),
        ({"terminal": drawn(900), "account_no": drawn(900)}, None, ["account_no", "terminal"]),
        (
            {"age": drawn(90), "orders_per_user": drawn(50), "card": drawn(2), "channel_3": drawn(90)},
            None,
            [],
        ),
        ({"note": spelt("please call me on {}", drawn(10**9))}, None, []),
    ],
    ids=[
        "three ids",
        "an entity that seldom repeats",
        "one that has not repeated yet",
        "a record for each customer",
        "two ids of the record",
        "hashes and few values",
        "named for an entity",
        "amounts and flags",
        "free text",
    ],
)
def test_the_id_is_told_from_the_entities(tmp_path, columns, record, entities):
    assert proposal(tmp_path, columns) == (record, entities)


def test_records_that_were_sent_twice_keep_their_id(tmp_path):
    rows = np.sort(np.append(SERIAL[:5000], SERIAL[:5000:20]))
    assert proposal(tmp_path, {"order_id": SERIAL}, rows=rows) == ("order_id", [])


def test_label_events_do_not_make_the_id_an_entity(tmp_path):
    records = [{"order_id": row, "a": 0.5, "b": row % 7, "c": row % 5, "d": 1.5} for row in range(1000)]
    events = [each for record in records for each in (record, {"order_id": record["order_id"], "late": 1})]
    (source := tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, events)))
    settings = tomllib.loads(run("init", source).out)
    assert (settings["id"], settings["fields"]) == ("order_id", {})


def test_flags_overrule_the_proposal(tmp_path):
    columns = {"a_id": SERIAL, "b_id": SERIAL, "shop_id": drawn(50), "user_id": drawn(900), "ip": drawn(50)}
    flags = "--id", "b_id", "--number", "shop_id", "--ignore", "ip", "--category", "a_id"
    pyarrow.csv.write_csv(pa.table(columns), source := tmp_path / "in.csv")
    settings = tomllib.loads(run("init", source, *flags).out)
    assert (settings["id"], settings["fields"]["category"]) == ("b_id", ["a_id", "user_id"])


def test_records_with_no_field_get_no_proposal(tmp_path):
    (source := tmp_path / "in.jsonl").write_text("{}\n")
    assert not any(tomllib.loads(run("init", source).out).values())
