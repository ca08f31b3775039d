"""`streamens serve --live`, as a real process."""

import json
import resource
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPException
from unittest.mock import Mock

import numpy as np
import pytest

from streamens import Pipeline
from streamens.config.loading import load_config
from streamens.config.serve import ServeSettings
from streamens.run.kept import Kept
from streamens.run.serve.errors import RequestError
from streamens.run.serve.live import LiveSource
from streamens.state.folder import read_checkpoint
from tests.broker.cards import PIPELINE, card_payments, outcomes, unlabelled
from tests.broker.site import eventually
from tests.cli.running import refusal, run, summary_of
from tests.erasure.people import DEVICE, NOTE, PERSON, orders, traces_in
from tests.run.metrics.scraping import promtool
from tests.run.serve.service import Service, results_in, write_whole

RECORDS = card_payments(1500)
PAYMENTS, LABELS = unlabelled(RECORDS), outcomes(RECORDS)
LIVE = f'event = "kind"\n{PIPELINE}'


@pytest.fixture
def start(tmp_path):
    """Start a service on the folder `live`, with these settings or the stored ones."""

    def started(settings=None, **options):
        config = [tmp_path / "live.toml"] * (settings is not None)
        for path in config:
            path.write_text(settings)
        service = Service(tmp_path / "stderr", *config, "--live", tmp_path / "live", **options)
        return running.enter_context(closing(service))

    with ExitStack() as running:
        yield started


def killed(service):
    service.kill()
    service.wait()


def logged_events(folder):
    files = sorted(folder.glob("log/*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().split("\n")[:-1]]


def test_kills_lose_nothing_that_was_acknowledged_and_its_answers_are_a_replay_s(start, tmp_path):
    answers, taught = {}, set()

    def client(service, rows):
        with suppress(ConnectionError, HTTPException):
            for row in rows:
                answer = service.post("score", PAYMENTS[row])
                assert results_in([answers.setdefault(row, answer)]) == results_in([answer])
                service.post("labels", LABELS[row])
                taught.add(row)

    for kill_at in (150, 300, 450, None):
        service = start(LIVE)
        assert {each["payment_id"] for each in logged_events(tmp_path / "live") if "outcome" in each} >= {
            LABELS[row]["payment_id"] for row in taught
        }
        rows = [row for row in range(600) if row not in taught or row % 40 == 0]  # and some retries
        with ThreadPoolExecutor(4) as clients:
            sending = [clients.submit(client, service, rows[at::4]) for at in range(4)]
            if kill_at:
                eventually(lambda: len(answers) >= kill_at or all(each.done() for each in sending))  # noqa: B023
                killed(service)
            [each.result() for each in sending]
        if kill_at:  # as if it had been killed while it wrote
            with max(tmp_path.glob("live/log/*.jsonl")).open("a") as log:
                log.write('{"payment_id": "p')

    assert len(taught) == 600
    events, out = logged_events(tmp_path / "live"), tmp_path / "replayed.jsonl"
    assert sorted(each["payment_id"] for each in events if each["kind"] == "record") == sorted(
        each["payment_id"] for each in RECORDS[:600]
    )
    flags = "--config", tmp_path / "live.toml", "--model-version", "--as-run", "--output", out
    summary_of(*sorted(tmp_path.glob("live/log/*.jsonl")), *flags)
    replayed = [*map(json.loads, out.read_text().splitlines())]
    assert replayed == sorted(results_in(answers.values()), key=lambda each: each["row"])
    assert any(each["review"] for each in replayed)
    assert service.logged("recovered")[0]["from_log"] > 0
    assert not [path for path in tmp_path.glob("live/**/*") if stat.S_IMODE(path.stat().st_mode) & 0o077]


def card_testing(count, seed=0):
    """Every 150 payments, a new device tries twelve cards. Nothing else sets those payments apart."""
    random, records = np.random.default_rng(seed), []
    for row, card in enumerate(random.integers(400, size=count).tolist()):
        is_testing, is_new = row % 150 >= 138, random.random() < 0.1
        device = f"tester{row // 150}" if is_testing else f"new{row}" if is_new else f"phone{card}"
        payment = {"id": row, "time": 1_740_960_000 + 10 * row, "card": f"c{card}", "device": device}
        records.append(payment | {"amount": int(random.integers(5, 90)), "fraud": int(is_testing)})
    return records


def test_a_burst_of_twelve_cards_scores_as_in_the_backtest_which_a_frozen_checkpoint_cannot(start, tmp_path):
    records, flags = card_testing(6000), ("--label", "fraud", "--positive", 1, "--id", "id", "--time", "time")
    flags += "--event", "kind", "--no-anomaly", "--delay", "10m", "--model-version"
    burst = [{name: each[name] for name in each if name != "fraud"} for each in records[-12:]]
    for name, rows in {"history": records[:-12], "all": records[:-12] + burst}.items():
        (tmp_path / f"{name}.jsonl").write_text(
            "\n".join(json.dumps(each | {"kind": "record"}) for each in rows)
        )
    summary_of(tmp_path / "history.jsonl", *flags, "--checkpoint", tmp_path / "live")
    summary_of(tmp_path / "all.jsonl", *flags, "--output", tmp_path / "out.jsonl")
    backtest = [*map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()[-12:])]

    with closing(Service(tmp_path / "log", "--checkpoint", tmp_path / "live")) as service:
        frozen = [service.post("score", each) for each in burst]
    service = start()
    live = [service.post("score", each) for each in burst]
    assert results_in(live) == backtest and not any(each["stale"] for each in live)
    assert frozen[-1]["score"] < 0.3 < 0.8 < live[-1]["score"] and all(each["stale"] for each in frozen)
    assert service.ask("/readyz") == (
        200,
        {"ready": True, "cause": None, "mode": "live", "stale": False, "lag_seconds": None},
    )


def test_recovery_repeats_each_change_of_the_lists_and_rules_in_its_place(start, tmp_path):
    blocked, rules = tmp_path / "blocked.txt", tmp_path / "rules.toml"
    write_whole(blocked, "card-1\ncard-2\n")
    write_whole(rules, "")
    service = start(f'{LIVE}[decisions]\nblock_lists.card = "{blocked}"\nrules = "{rules}"\n')
    pipeline, answers, expected = Pipeline(tmp_path / "live.toml", model_version=True), [], []

    def send(rows):
        answers.extend(service.post("score", PAYMENTS[rows]))
        expected.extend(pipeline.process(PAYMENTS[rows]).table.to_pylist())

    def change(path, text):
        (log,) = tmp_path.glob("live/log/*.rules")
        size = log.stat().st_size
        write_whole(path, text)
        eventually(lambda: log.stat().st_size > size)

    send(slice(100))
    eventually(lambda: json.loads(run("inspect", tmp_path / "live", "--json").out)["rows"] == 100)
    change(blocked, "card-2\ncard-3\n")
    send(slice(100, 200))
    change(rules, '[large]\nwhen = "amount > 60"\naction = "review"\n')
    send(slice(200, 300))
    killed(service)
    write_whole(blocked, "card-4\n")
    service = start()
    assert service.logged("recovered")[0]["from_log"] == 200
    assert service.post("score", PAYMENTS[:300]) == [each | {"repeat": True} for each in answers]
    send(slice(300, 400))
    assert results_in(answers) == expected
    cards = [RECORDS[each["row"]]["card"] for each in answers if each["action"] == "block"]
    assert set(cards) == {"card-1", "card-2", "card-3", "card-4"}


def test_after_an_erasure_nothing_in_the_folder_holds_the_person(start, tmp_path):
    roles = 'label = "label"\nid = "order"\ntime = "at"\nkeep = ["customer"]\n'
    settings, folder = f'{roles}[anomaly]\nenabled = false\n[serve]\nkeep_every = "1s"\n', tmp_path / "live"
    service, records = start(settings), orders(800, 150, [3, 200, 450, 640])
    service.post("score", records[:500])
    eventually(lambda: len(Kept(folder).all()) > 1)
    service.post("score", records[500:700])

    def holders():
        files = [path for path in folder.rglob("*") if path.is_file()]
        texts = [each.encode() for each in (PERSON, DEVICE, NOTE)]
        found = [path for path in files if any(text in path.read_bytes() for text in texts)]
        return found + [
            path for path in files if path.name == "checkpoint" and traces_in(read_checkpoint(path))
        ]

    eventually(lambda: Kept(folder).all()[-1].rows == 700)
    assert {path.relative_to(folder).parts[0] for path in holders()} == {"checkpoint", "kept", "log"}
    assert service.ask("/v1/erasures", json.dumps({"customer": PERSON, "device": DEVICE}))[0] == 422
    assert service.post("erasures", {"customer": PERSON}) == {"records": 4}
    assert holders() == [] and PERSON not in service.errors_text
    answers = service.post("score", records[700:])
    killed(service)
    assert results_in(start().post("score", records[700:])) == results_in(answers) and holders() == []


def test_going_back_undoes_bad_labels_and_reuses_no_version(start, tmp_path):
    folder, service = tmp_path / "live", start(LIVE)
    service.post("score", RECORDS[:600])
    killed(service)
    service = start(LIVE.replace("48/1d", "96/1d"))
    assert service.logged("settings_changed")[0]["keys"] == ["predict"]
    good = service.post("score", PAYMENTS[600:900])
    service.post("labels", [each | {"outcome": "fraud"} for each in LABELS[600:900]])
    assert service.post("score", PAYMENTS[900])["score"] > 5 * np.median([each["score"] for each in good])
    assert "is using this folder" in refusal("rollback", folder, 3)
    killed(service)

    assert [(each.number, each.rows) for each in Kept(folder).all()] == [(1, 0), (2, 600), (3, 600)]
    assert run("rollback", folder, 3).status == 0
    again = (service := start()).post("score", PAYMENTS[600:900])
    assert service.logged("went_back")[0]["rows"] == 600
    assert results_in(again, "model_version") == results_in(good, "model_version")
    assert not {each["model_version"] for each in again} & {each["model_version"] for each in good}
    assert not any(each["repeat"] for each in again) and len(logged_events(folder)) == 1201 + 300


def test_old_checkpoints_and_their_logs_are_dropped(start, tmp_path):
    service, kept = start(f'{LIVE}[serve]\nkeep_every = "1s"\n'), Kept(tmp_path / "live")
    payments = iter(PAYMENTS * 100)
    eventually(lambda: service.post("score", next(payments)) and kept.next_number() > 7)
    service.close()
    assert service.returncode == 0 and len(kept.all()) == 5
    assert [int(path.stem) for path in sorted(tmp_path.glob("live/log/*.jsonl"))] == [
        each.number for each in kept.all()
    ]
    pipeline = Pipeline.load(kept.all()[0].path)
    pipeline.process(logged_events(tmp_path / "live"))
    assert pipeline.score_one(PAYMENTS[-1]) == Pipeline.load(tmp_path / "live").score_one(PAYMENTS[-1])


def test_what_is_refused_leaves_no_trace_and_a_broken_field_is_reported(start, tmp_path):
    service = start(LIVE)
    refused = [
        ("score", PAYMENTS[1] | {"payment_id": None}, "payment_id"),
        ("score", PAYMENTS[1] | {"time": ""}, "time"),
        ("score", {"kind": "erasure", "card": "card-1"}, "kind"),
        ("labels", {"outcome": "fraud", "card": "card-1"}, "payment_id"),
        ("labels", {"payment_id": "p00000"}, None),
        ("labels", {"payment_id": "p00000", "kind": "erasure"}, "kind"),
    ]
    for route, body, field in refused:
        status, answer = service.ask(f"/v1/{route}", json.dumps([RECORDS[0], body]))
        assert (status, answer["field"], answer["index"]) == (422, field, 1), answer
    assert logged_events(tmp_path / "live") == []

    first, again = service.post("score", [PAYMENTS[0]] * 2)
    assert again == first | {"repeat": True} and not first["repeat"]
    described = service.ask("/openapi.json")[1]
    assert first.keys() == described["components"]["schemas"]["Result"]["properties"].keys()
    assert [service.ask(path)[0] for path in described["paths"]] == [405, 405, 405, 200, 200, 200]

    service.post("score", PAYMENTS[:700])
    assert service.post("labels", LABELS[:700]) == {"accepted": 700}
    service.post("score", PAYMENTS[700:1300])
    service.post("score", [each | {"channel": None} for each in PAYMENTS[1300:]])
    assert "'channel' looks broken" in eventually(lambda: service.logged("model_warning"))[0]["cause"]
    scraped = service.scrape()
    assert scraped.total("field_broken", field="channel") == 1
    assert scraped.total("serve_labels_total", outcome="learnt") == 700
    promtool("check", "metrics", text=service.ask("/metrics")[1])


def test_a_full_disk_refuses_requests_and_loses_nothing(start, tmp_path):
    service = start(LIVE)
    service.post("score", PAYMENTS[:300])
    (log,) = tmp_path.glob("live/log/*.jsonl")
    limits = resource.prlimit(service.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (log.stat().st_size + 500, limits[1]))
    status, answer = service.score(PAYMENTS[300:400])
    assert status == 503 and "cannot write the log" in answer["error"]
    resource.prlimit(service.pid, resource.RLIMIT_FSIZE, limits)
    assert [each["row"] for each in service.post("score", PAYMENTS[300:400])] == [*range(300, 400)]
    assert len(logged_events(tmp_path / "live")) == 400

    killed(service)
    whole = log.read_bytes()
    log.write_bytes(whole[:-50] + b"\0" * 49 + b"\n")
    assert "is damaged after byte" in refusal("serve", "--live", tmp_path / "live", "--port", 0)
    log.write_bytes(whole)
    (tmp_path / "live.toml").write_text(LIVE.replace('"outcome"', '"channel"'))
    assert "label" in refusal("serve", tmp_path / "live.toml", "--live", tmp_path / "live", "--port", 0)
    assert start().post("score", PAYMENTS[399])["repeat"]


@pytest.mark.parametrize("failing", ["os.fsync", "streamens.engine.Engine._identify"])
def test_a_failed_sync_or_step_is_not_acknowledged_and_the_models_are_read_again(
    failing, tmp_path, monkeypatch
):
    (tmp_path / "live.toml").write_text(LIVE)
    source = LiveSource(tmp_path / "live", load_config(tmp_path / "live.toml"), ServeSettings())
    answers = source.score(PAYMENTS[:20])
    with monkeypatch.context() as patch, pytest.raises(RequestError, match="it broke"):
        patch.setattr(failing, Mock(side_effect=OSError("it broke")))
        source.score(PAYMENTS[20:30])
    assert "it broke" in source.why_unready()
    source.run(Mock(wait=lambda _: not source.why_unready()))
    answers += source.score(PAYMENTS[20:40])
    source.close()
    expected = Pipeline(tmp_path / "live.toml", model_version=True).process(PAYMENTS[:40]).table
    assert results_in(answers) == expected.to_pylist() and len(logged_events(tmp_path / "live")) == 40


def test_what_cannot_be_live_is_refused_at_the_start(tmp_path):
    flags, config = ("--live", tmp_path / "live", "--port", 0), tmp_path / "live.toml"
    assert "name a CONFIG" in refusal("serve", *flags)
    config.write_text('label = "outcome"\n')
    assert "with `id`" in refusal("serve", config, *flags)
    assert "not both" in refusal("serve", *flags, "--checkpoint", tmp_path)
