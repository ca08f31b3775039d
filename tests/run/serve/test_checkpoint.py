"""`streamens serve --checkpoint`, over HTTP."""

import json
import os
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from streamens import Pipeline
from streamens.run.serve.errors import MOST_BODY_BYTES, MOST_RECORDS
from tests.broker.cards import PIPELINE, card_payments, unlabelled, write_csv
from tests.broker.site import eventually
from tests.cli.running import refusal, summary_of
from tests.run.metrics.scraping import promtool
from tests.run.serve.service import Service, write_whole

RECORDS = card_payments(1700)
PROBES = unlabelled(RECORDS[1500:])
PAYMENT = PROBES[0]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A checkpoint of two partitions."""
    folder = tmp_path_factory.mktemp("served")
    (folder / "pipeline.toml").write_text(f'event = "kind"\n{PIPELINE}[anomaly]\nfeedback = "confirmed"\n')
    history = [each | {"kind": "record", "confirmed": ""} for each in RECORDS[:1500]]
    flags = "--key", "card", "--partitions", 2, "--checkpoint", folder / "saved"
    summary_of(write_csv(folder / "history.csv", history), "--config", folder / "pipeline.toml", *flags)
    return folder / "saved"


@pytest.fixture(scope="module")
def service(saved):
    with closing(Service(saved.with_name("log"), "--checkpoint", saved)) as running:
        yield running


def nested(depth):
    return {"deep": nested(depth - 1)} if depth else 1


def test_a_record_and_a_list_get_what_the_pipeline_gives_and_a_retry_gets_the_same(service, saved):
    results = Pipeline.load(saved, model_version=True).score(PROBES).table.to_pylist()
    expected = [each | {"stale": True} for each in results]
    assert {each["partition"] for each in expected} == {0, 1} and any(each["review"] for each in expected)
    for _ in range(2):
        assert service.score(RECORDS[1500:]) == (
            200,
            [each | {"row": at} for at, each in enumerate(expected)],
        )
        for record, result in zip(PROBES[:40], expected, strict=False):
            assert service.score(record) == (200, result | {"row": 0})
    assert service.score([]) == (200, [])


def test_it_says_that_it_is_frozen_and_when_its_windows_are_stale(service, tmp_path):
    status, readiness = service.ask("/readyz")
    assert (status, readiness["mode"], readiness["stale"]) == (200, "frozen", True)
    assert eventually(lambda: service.logged("stale")) and service.scrape().total("serve_stale") == 1
    assert service.ask("/v1/labels", json.dumps(RECORDS[0]))[0] == 404

    def save(age):
        pipeline = Pipeline(tmp_path / "pipeline.toml")
        pipeline.process([RECORDS[0] | {"time": time.time() - age}])
        pipeline.save(tmp_path / "saved")

    (tmp_path / "pipeline.toml").write_text(f'{PIPELINE}[serve]\nmax_lag = "1h"\n')
    save(age=7200)
    flags = tmp_path / "pipeline.toml", "--checkpoint", tmp_path / "saved"
    with closing(Service(tmp_path / "log", *flags)) as strict:
        assert (
            "over serve.max_lag" in strict.ask("/readyz")[1]["cause"]
            and strict.post("score", PAYMENT)["stale"]
        )
        eventually(lambda: save(age=0) or not strict.post("score", PAYMENT)["stale"])
        assert strict.ask("/readyz")[0] == 200


def test_it_follows_its_lists_and_notices_a_broken_field(tmp_path):
    write_whole(blocked := tmp_path / "blocked.txt", "")
    (tmp_path / "pipeline.toml").write_text(f'{PIPELINE}[decisions]\nblock_lists.card = "{blocked}"\n')
    pipeline = Pipeline(tmp_path / "pipeline.toml")
    pipeline.process(RECORDS[:1500])
    pipeline.save(tmp_path / "saved")
    write_whole(blocked, "card-1\n")
    with closing(Service(tmp_path / "log", "--checkpoint", tmp_path / "saved")) as service:

        def actions():
            return [service.post("score", PAYMENT | {"card": f"card-{n}"})["action"] for n in (1, 2)]

        assert actions() == ["block", "allow"]
        write_whole(blocked, "card-2\n")
        eventually(lambda: actions() == ["allow", "block"])

        cents = [each | {"amount": each["amount"] * 100} for each in PROBES]
        eventually(
            lambda: service.post("score", PROBES) and service.post("score", cents) and warnings(service)
        )
        assert all("'amount'" in each or "scores" in each for each in warnings(service))
        eventually(
            lambda: service.post("score", cents) and service.scrape().total("field_broken", field="amount")
        )


def warnings(service):
    return [each["cause"] for each in service.logged("model_warning")]


def test_requests_that_arrive_together_get_their_own_answers(service):
    bodies = [each | {"confirmed": "perhaps"} if at % 9 == 0 else each for at, each in enumerate(PROBES)]
    with ThreadPoolExecutor(40) as clients:
        assert list(clients.map(service.score, bodies)) == list(map(service.score, bodies))


def test_missing_values_new_fields_and_any_text_are_scored(service):
    odd = {"payment_id": '<b>\n"\N{SNOWMAN}', "amount": None, "km_from_home": "12.5", "new": {"a": [1]}}
    for body in (PAYMENT | odd, [PAYMENT | odd, PAYMENT | {"amount": 10**30, "channel": 7}]):
        status, answer = service.score(body)
        assert status == 200 and (answer[0] if isinstance(body, list) else answer)["id"] == odd["payment_id"]


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"amount": "twelve"}, "amount"),
        ({"amount": {"value": 12}}, "amount"),
        ({"time": "yesterday"}, "time"),
        ({"card": None}, "card"),
        ({"kind": "label", "outcome": "fraud"}, "kind"),
        ({"confirmed": "perhaps"}, "confirmed"),
        (nested(40), "deep"),
    ],
)
def test_a_bad_record_is_refused_by_its_field_and_its_place(service, change, field):
    for body, index in ((PAYMENT | change, None), ([PAYMENT, PAYMENT | change], 1)):
        status, answer = service.score(body)
        assert (status, answer["field"], answer["index"]) == (422, field, index), answer


BAD_BODIES = {
    "empty": (b"", 400, "not JSON"),
    "cut short": (b'{"amount": 1', 400, "not JSON"),
    "not UTF-8": (b'{"card": "\xff"}', 400, "not JSON"),
    "a huge number": (b'{"amount": 1e999}', 400, "out of range"),
    "a number": (b"12", 422, "JSON object"),
    "a list of lists": (b"[[]]", 422, "JSON object"),
    "very deep": (b"[" * 200_000, 422, "limit of 32"),
    "a long list": ([PAYMENT] * (MOST_RECORDS + 1), 413, "limit of 1,000"),
    "a wide list": (
        [PAYMENT | {f"a{n}": 1, f"b{n}": 1, f"c{n}": 1} for n in range(900)],
        422,
        "limit of 2,000",
    ),
}


@pytest.mark.parametrize("case", BAD_BODIES)
def test_a_bad_body_is_refused_with_the_cause(service, case):
    body, status, cause = BAD_BODIES[case]
    found, answer = service.score(body)
    assert found == status and cause in answer["error"]


def test_a_large_body_is_refused_before_it_is_sent_or_as_it_passes_the_limit(service):
    assert service.ask("/v1/score", b"", {"Content-Length": str(MOST_BODY_BYTES + 1)})[0] == 413
    assert service.ask("/v1/score", iter([b" " * (MOST_BODY_BYTES // 2)] * 3))[0] == 413


def test_endless_headers_are_cut_off(service):
    with service.connect() as connection:
        connection.connect()
        connection.sock.sendall(b"GET /healthz HTTP/1.1\r\nPadding: " + b"x" * 66_000)
        assert connection.sock.makefile("rb").read().startswith(b"HTTP/1.1 400")


def test_an_offer_of_http2_is_declined_and_the_request_answered(service):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    assert service.score(PAYMENT, **offer) == service.score(PAYMENT)


def test_a_silent_connection_is_closed_and_one_that_has_asked_is_kept(service):
    with service.connect() as kept, service.connect() as silent, service.connect() as slow:
        kept.request("GET", "/healthz")
        kept.getresponse().read()
        silent.connect()
        slow.connect()
        slow.sock.sendall(b"GET /hea")
        assert silent.sock.recv(1) == slow.sock.recv(1) == b""
        kept.request("GET", "/healthz")
        assert kept.getresponse().status == 200


def test_the_description_has_the_fields_of_the_answers(service):
    _, described = service.ask("/openapi.json")
    schemas = described["components"]["schemas"]
    answers = {
        "Result": service.score(PAYMENT),
        "Error": service.score({}),
        "Readiness": service.ask("/readyz"),
    }
    for name, (_, answer) in answers.items():
        assert list(answer) == list(schemas[name]["properties"])
    assert schemas["Record"]["required"] == ["card"]
    assert [service.ask(path)[0] for path in described["paths"]] == [405, 200, 200, 200]


def test_requests_are_counted(service):
    before = service.scrape()
    assert [service.score(body)[0] for body in (PAYMENT, PROBES[:5], b"?")] == [200, 200, 400]
    after = service.scrape()

    def rise(name, **labels):
        return after.total(f"serve_{name}", **labels) - (before.total(f"serve_{name}", **labels) or 0)

    assert [rise("requests_total", code=code) for code in ("200", "400")] == [2, 1]
    assert (rise("records_total"), rise("request_seconds_count"), after.total("serve_ready")) == (6, 3, 1)
    promtool("check", "metrics", text=service.ask("/metrics")[1])


def test_a_token_a_damaged_checkpoint_a_new_one_and_a_clean_stop(saved, tmp_path):
    folder, signed = shutil.copytree(saved, tmp_path / "saved"), {"Authorization": "Bearer s3cret"}
    flags, variables = ("--checkpoint", folder, "--token-env", "TOKEN"), os.environ | {"TOKEN": "s3cret"}
    with closing(Service(tmp_path / "log", *flags, env=variables)) as service:
        assert service.url.startswith("http://127.0.0.1:")
        for wrong in ("", "Bearer", "Bearer s3cre", "Basic s3cret", "Bearer \xe9"):
            assert service.score(PAYMENT, Authorization=wrong)[0] == 401
        first = service.score(PAYMENT, **signed)

        (folder / "checkpoint").write_bytes((saved / "checkpoint").read_bytes()[:-9])
        eventually(lambda: service.scrape().total("serve_loads_total", outcome="failed"))
        assert service.score(PAYMENT, **signed) == first and service.ask("/readyz")[0] == first[0] == 200

        other = Pipeline(label="channel", anomaly={"enabled": False}, model_version=True)
        other.process(PROBES)
        other.save(folder)
        eventually(lambda: service.logged("loaded"))
        expected = other.score_one(PAYMENT) | {"row": 0, "stale": False}  # it has no windows
        assert service.score(PAYMENT, **signed) == (200, expected)
        assert "none of the model's fields" in service.score({"record": PAYMENT}, **signed)[1]["error"]

        with service.connect() as connection:
            body = json.dumps(PAYMENT).encode()
            headers = signed | {"Content-Length": str(len(body)), "Expect": "100-continue"}
            connection.request("POST", "/v1/score", None, headers)
            connection.sock.recv(1, socket.MSG_PEEK)  # it has the request in hand
            service.terminate()
            eventually(lambda: not is_listening(service))
            connection.send(body)
            assert connection.getresponse().status == 200
        assert service.wait() == 0 and service.logged("stopped") and "s3cret" not in service.errors_text


def test_a_configuration_file_overrides_the_stored_settings(service, saved, tmp_path):
    (tmp_path / "token").write_text("s3cret\n")
    config = tmp_path / "serve.toml"
    config.write_text(f'[predict]\nthreshold = 0.0\n[serve]\ntoken_file = "{tmp_path / "token"}"\n')
    with closing(Service(tmp_path / "log", config, "--checkpoint", saved)) as changed:
        assert changed.score(PAYMENT)[0] == 401
        assert changed.score(PAYMENT, Authorization="Bearer s3cret")[1]["prediction"] == "fraud"
    assert service.score(PAYMENT)[1]["prediction"] == "genuine"


def is_listening(service):
    with suppress(ConnectionError):
        return service.ask("/healthz")


def test_what_cannot_be_served_is_refused_at_the_start(saved, tmp_path):
    assert "--token-file" in refusal("serve", "--checkpoint", saved, "--host", "0.0.0.0")
    assert "unset or empty" in refusal("serve", "--checkpoint", saved, "--token-env", "NO_SUCH_VARIABLE")
    assert "at most one" in refusal("serve", "--checkpoint", saved, "--token-env", "A", "--unauthenticated")
    assert "--checkpoint" in refusal("serve")
    assert "No such file" in refusal("serve", "--checkpoint", tmp_path, "--port", 0)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("serve", "--checkpoint", saved, "--port", taken.getsockname()[1])
