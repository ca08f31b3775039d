"""From a real Prometheus to a receiver."""

import json
import shutil
import time
from contextlib import closing

import pytest

from streamens.cli import main
from streamens.errors import CheckpointError, ConfigError
from streamens.evaluation.times import iso_time
from streamens.state.folder import CheckpointFolder
from tests.broker.server import free_ports
from tests.broker.site import Command, eventually
from tests.run.metrics.scraping import Scrape, get, promtool
from tests.run.watch.story import CHECKOUT, END, FAULT, QUERIES, START, WORSE, minute

FLAGS = [
    *(word for query in QUERIES for word in ("--query", query)),
    "--step",
    "15s",
    "--since",
    iso_time(START),
]


def pages(hook):
    """Events without what differs from one watch to another."""
    taken = [each.json for each in hook.requests if each.status == 200]
    return [(each["id"], each["event"], each["time"], each["reasons"]) for each in taken]


@pytest.fixture(scope="module")
def replayed(prometheus, tmp_path_factory):
    """The events of the whole story, by `replay`."""
    path = tmp_path_factory.mktemp("replay") / "pages.jsonl"
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "replay",
                f"prometheus:{prometheus.url}",
                *FLAGS,
                "--until",
                iso_time(END),
                "--incidents",
                str(path),
            ]
        )
    events = map(json.loads, path.read_text().splitlines())
    return [(each["id"], each["event"], each["time"], each["reasons"]) for each in events]


def between(events, start, end):
    return [event for event in events if iso_time(start) < event[2] <= iso_time(end)]


def test_history_pages_nobody_and_then_it_pages_as_a_replay_says(start, hook, replayed):
    watch = start(minute(0)).at(minute(0))
    assert [each["event"] for each in watch.incidents()] == ["closed"]
    for now in (*range(minute(9), minute(13), 45), minute(100), END):
        watch.at(now)
    expected = between(replayed, minute(0), END)
    watch.until(lambda: len(hook.requests) >= len(expected))
    assert pages(hook) == expected and len(expected) < len(replayed)


def test_the_history_is_saved_as_soon_as_it_is_read(start, tmp_path):
    read = start(minute(0)).at(minute(0)).watcher.loop.rows
    shutil.copytree(tmp_path / "state", tmp_path / "crashed")
    away = f"http://127.0.0.1:{free_ports(1)[0]}"
    assert start(minute(0), checkpoint=str(tmp_path / "crashed"), url=away).watcher.loop.rows == read > 0


def test_a_fault_that_is_still_there_when_history_ends_is_a_page(start, hook):
    watch = start(minute(30)).at(minute(30))
    watch.until(
        lambda: len(hook.requests) == sum(each["event"] != "closed" for each in watch.incidents()) > 0
    )
    assert {each.json["event"] for each in hook.requests} == {"opened"}


@pytest.mark.parametrize("receiver_is_down", [False, True])
def test_going_back_to_an_old_checkpoint_loses_and_repeats_no_page(
    start, hook, replayed, tmp_path, receiver_is_down
):
    start(minute(0)).at(minute(0)).close()
    old = (saved := tmp_path / "state" / "checkpoint").read_bytes()
    hook.answer = lambda body: 503 if receiver_is_down else 200
    for now in (minute(30), minute(140)):  # each ends as a crash would, with its state unsaved
        start(now).at(now).close()
        saved.write_bytes(old)
    hook.answer = lambda body: 200
    expected = between(replayed, minute(0), END)
    start(END).at(END).until(lambda: len(pages(hook)) >= len(expected))
    assert pages(hook) == expected


def test_without_its_checkpoint_it_still_resolves_what_it_fired(start, alertmanager, tmp_path):
    notify = {"alertmanager": [alertmanager.url]}
    with closing(start(minute(30), notify)) as watch:
        watch.until(alertmanager.alerts)
    (tmp_path / "state" / "checkpoint").unlink()
    start(minute(140), notify).until(lambda: not alertmanager.alerts())


def test_three_pods_are_one_alert_for_their_team_and_the_same_after_kill_9(
    prometheus, alertmanager, tmp_path
):
    def watch_at(now):
        (config := tmp_path / "watch.toml").write_text(f'[prometheus]\nlag = "{int(time.time() - now)}s"')
        where = ["--alertmanager", alertmanager.url, "--checkpoint", tmp_path / "state", "--port", port]
        command = Command(["watch", prometheus.url, *FLAGS, *where, "-c", config], tmp_path / "log")
        eventually(lambda: command.poll() is not None or command.logged("following"))
        assert command.poll() is None, command.errors_text
        return closing(command)

    (port,) = free_ports(1)
    with watch_at(minute(0)) as command:
        command.terminate()
        assert command.wait() == 0 and alertmanager.alerts() == []
    with watch_at(minute(30)) as command:
        (alert,) = eventually(alertmanager.alerts)
        command.kill()
    assert alert["labels"]["team"] == "payments" and "instance" not in alert["labels"]
    with watch_at(minute(40)):
        eventually(lambda: alertmanager.alerts()[0]["updatedAt"] > alert["updatedAt"])
        assert [(each["fingerprint"], each["startsAt"]) for each in alertmanager.alerts()] == [
            (alert["fingerprint"], alert["startsAt"])
        ]
        status, page = get(alert["generatorURL"])
        assert status == 200 and all(pod in page for pod in CHECKOUT)
    with watch_at(minute(140)):
        eventually(lambda: not alertmanager.alerts())


@pytest.mark.parametrize("restarts", [False, True])
def test_no_data_is_a_page_and_the_outage_is_caught_up(start, proxy, hook, clock, replayed, restarts):
    watch = start(minute(0), url=proxy.url).at(minute(0))
    proxy.spoil = lambda asked, answer: (502, "away")
    clock.now, clock.waited = minute(4), 240
    watch.until(lambda: Scrape.of(f"{watch.url}metrics").total("watch_read_failures_total") > 1)
    assert hook.requests == []
    clock.now, clock.waited = minute(100), 6000
    (request,) = watch.until(lambda: hook.requests)
    assert (request.json["kind"], request.json["severity"]) == ("no_data", "critical")
    assert "502" in request.json["reasons"] and "502" in get(watch.url)[1]
    assert [get(watch.url + path)[0] for path in ("healthz", "readyz")] == [200, 503]
    if restarts:
        watch.close()
        watch = start(minute(100), url=proxy.url)
    proxy.mend()
    expected = between(replayed, minute(0), minute(100))
    watch.at(minute(100)).until(lambda: len(hook.requests) >= len(expected) + 2)
    assert [each for each in pages(hook) if each[0] != request.json["id"]] == expected
    assert [each[1] for each in pages(hook) if each[0] == request.json["id"]] == ["opened", "closed"]
    assert get(f"{watch.url}readyz")[0] == 200


def test_samples_that_come_late_for_every_series_are_waited_for(start, proxy, hook, clock, replayed):
    watch = start(minute(0), url=proxy.url).at(minute(0))
    proxy.spoil = lambda asked, answer: (200, {"data": {"result": []}} if "step" in asked else answer)
    asked, clock.now = len(proxy.requests), minute(30)
    watch.until(
        lambda: sum(each.get("start") == str(minute(0) + 15) for each, _ in proxy.requests[asked:]) > 1
    )
    proxy.mend()
    expected = between(replayed, minute(0), minute(31))
    watch.at(minute(31)).until(lambda: len(hook.requests) >= len(expected))
    assert pages(hook) == expected


def test_lasting_partial_answers_are_one_page_and_no_series_is_absent(start, proxy, hook, clock):
    def without_search(asked, answer):
        if "step" in asked:
            answer["data"]["result"] = [
                each for each in answer["data"]["result"] if "search" not in str(each)
            ]
        return 200, answer | {"warnings": ["a store is away"]}

    watch = start(minute(-30), url=proxy.url).at(minute(-30))
    proxy.spoil = without_search
    for now in range(minute(-28), minute(1), 120):
        watch.at(now)
        clock.waited += 120
    watch.until(lambda: hook.requests)
    proxy.mend()
    watch.at(minute(5)).until(lambda: len(hook.requests) >= 2)
    assert [(each.json["kind"], each.json["status"]) for each in hook.requests] == [
        ("partial_data", "firing"),
        ("partial_data", "resolved"),
    ]


def test_a_full_disk_does_not_stop_the_pages(start, hook, tmp_path, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "No space left on device", "checkpoint.partial")

    monkeypatch.setattr(CheckpointFolder, "write", fail)
    watch = start(minute(0)).at(minute(0))
    shutil.rmtree(tmp_path / "state")
    watch.at(minute(30)).until(lambda: hook.requests)
    assert Scrape.of(f"{watch.url}metrics").total("watch_save_failures_total") > 0


def test_metrics_have_bands_and_favour_the_series_of_incidents(start):
    watch = start(minute(30), listen={"max_bands": 4}).at(minute(30))
    promtool("check", "metrics", text=get(f"{watch.url}metrics")[1])
    scrape = Scrape.of(f"{watch.url}metrics")
    assert (scrape.total("watch_series"), scrape.total("watch_series_without_bands")) == (18, 14)
    assert len(scrape.series("expected")) == 4
    for pod in CHECKOUT:
        own = {"metric": "queue_latency_seconds", "instance": pod, "team": "payments"}
        low, expected, high, observed = (
            scrape.total(name, **own) for name in ("band_low", "expected", "band_high", "observed")
        )
        assert low < expected < high < observed and expected == pytest.approx(0.2, rel=0.1)
        assert scrape.total("score", **own) > 5


def give(watch, verdict):
    opened = [each["id"] for each in watch.incidents() if each["event"] != "closed"]
    assert opened
    for id_ in opened:
        with pytest.raises(SystemExit, match="0"):
            main(["incidents", watch.url, f"--{verdict}", id_])


def openings(hook, span):
    return [each for each in between(pages(hook), span[0] - 1, span[1]) if each[1] == "opened"]


def test_not_a_problem_resolves_and_survives_a_crash_and_only_a_worse_one_pages(start, hook, tmp_path):
    watch = start(minute(30)).at(minute(30))
    give(watch, "not-a-problem")
    saved = (path := tmp_path / "state" / "checkpoint").read_bytes()
    watch.until(lambda: hook.requests and hook.requests[-1].json["status"] == "resolved")
    watch.close()
    path.write_bytes(saved)
    watch = start(END).at(END)
    watch.until(lambda: openings(hook, WORSE))
    assert openings(hook, (minute(31), WORSE[0] - 15)) == []
    assert "not-a-problem" in [each["verdict"] for each in watch.incidents()]


def test_accept_as_normal_resolves_and_moves_the_band(start, hook, capsys):
    watch = start(minute(20)).at(minute(20))
    give(watch, "accept-as-normal")
    assert "accept-as-normal" in capsys.readouterr().out
    watch.close()
    watch = start(FAULT[1] - 60).at(FAULT[1] - 60)
    assert all(each["event"] == "closed" for each in watch.incidents())
    watch.until(lambda: hook.requests[-1].json["resolution"] == "accepted")
    own = {"metric": "queue_latency_seconds", "instance": CHECKOUT[0]}
    assert Scrape.of(f"{watch.url}metrics").total("expected", **own) == pytest.approx(1, rel=0.1)


def test_mistakes_show_at_the_start(start, tmp_path):
    watch = start(minute(0))
    with pytest.raises(CheckpointError, match="is using this folder"):
        start(minute(0))
    with pytest.raises(ConfigError, match="cannot listen on"):
        start(minute(0), listen={"port": watch.watcher.server.server_address[1]})
    with pytest.raises(ConfigError, match=r"other machines can reach 0\.0\.0\.0, so give a token"):
        start(minute(0), listen={"host": "0.0.0.0"})
    watch.close()
    (tmp_path / "state" / "pages.json").write_text("{")
    with pytest.raises(CheckpointError, match=r"pages\.json cannot be used"):
        start(minute(0))


def test_the_command_names_what_is_missing(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dead = f"http://127.0.0.1:{free_ports(1)[0]}"
    for arguments, message in (
        (["watch", dead], "say where pages go"),
        (["watch", "--alertmanager", dead], "name the server"),
        (["watch", "localhost:9090", "--alertmanager", dead], "must begin with http://"),
        (["watch", dead, "--alertmanager", dead, "--port", "0"], f"{dead}: Connection refused"),
        (["incidents", dead], f"{dead}: Connection refused"),
    ):
        with pytest.raises(SystemExit, match="2"):
            main(arguments)
        assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("*/checkpoint"))
