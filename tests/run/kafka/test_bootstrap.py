"""`bootstrap`, `export`, `produce --labels` and a challenger, on a real broker."""

import json

import pytest

from streamens import Pipeline
from tests.broker.cards import PIPELINE, card_payments, outcomes, unlabelled, write_csv
from tests.broker.site import Site, eventually
from tests.broker.stream import Run
from tests.cli.running import refusal, run, summary_of

RECORDS = card_payments(2400)
HISTORY, TODAY = RECORDS[:2000], RECORDS[2000:]
SPLIT = "--key", "card", "--partitions", 2
LATE = '[labels]\ndelay = "3h"\nshare = false\n'  # what is shared when depends on timing


def done(*arguments):
    ran = run(*arguments)
    assert ran.status == 0, ran.err
    return ran


def by_id(results, but=("row", "offset")):
    found = {each["id"]: {name: each[name] for name in each.keys() - but} for each in results}
    assert len(found) == len(results)
    return found


def results_of(site, topic=None):
    return [message.json for message in site.read(topic or site.results)]


def replayed(site, source, config, *flags):
    summary_of(source, "--config", config, *flags, "--output", site.directory / "out.jsonl")
    return [*map(json.loads, (site.directory / "out.jsonl").read_text().splitlines())]


@pytest.fixture
def files(tmp_path):
    parts = {"history": HISTORY, "today": TODAY, "all": RECORDS}
    return {name: write_csv(tmp_path / f"{name}.csv", records) for name, records in parts.items()}


def test_the_daemon_goes_on_as_one_unbroken_replay_and_export_gives_its_models(either, files):
    site, config = either, either.write_config(PIPELINE + LATE, key="card")
    done("bootstrap", files["history"], "--config", config, "--partitions", 2)
    done("produce", files["today"], "--config", config)
    daemon = Run(site, config).scored(len(TODAY))
    expected = replayed(site, files["all"], config, *SPLIT, "--checkpoint", site.directory / "replayed")
    assert by_id(results_of(site)) == by_id(expected[len(HISTORY) :])
    reviewed = [each for each in expected[len(HISTORY) :] if each["review"]]
    assert by_id(results_of(site, f"{site.group}.reviews")) == by_id(reviewed) != {}

    assert "2 partitions" in done("export", site.directory / "exported", "--config", config).err
    exported, unbroken = (Pipeline.load(site.directory / name) for name in ("exported", "replayed"))
    more = card_payments(2500)[2400:]
    assert by_id(exported.process(more).table.to_pylist()) == by_id(unbroken.process(more).table.to_pylist())
    assert "review_rate" in done("inspect", site.directory / "exported").out
    assert "not an earlier export" in refusal("export", site.directory / "replayed", "--config", config)

    assert "has live workers" in refusal("bootstrap", files["history"], "--config", config)
    daemon.stop()
    assert "never overwritten" in refusal("bootstrap", files["history"], "--config", config)


def test_one_partition_needs_no_key_and_keeps_its_rows_and_open_incidents(site, files):
    incidents = '[incidents]\nenabled = true\n[rules.always]\nwhen = "amount > 0"\nalways_alert = true\n'
    config = site.write_config(PIPELINE + incidents)
    done("produce", files["today"], "--config", config)
    assert "has 400 offsets" in done("bootstrap", files["history"], "--config", config).err
    (announced,) = results_of(site, f"{site.group}.incidents")
    Run(site, config).scored(len(TODAY))
    expected = replayed(site, files["all"], config)[len(HISTORY) :]
    assert by_id(results_of(site), but=("partition", "offset")) == by_id(expected, but=())
    assert announced["id"] == expected[0]["incident"]


@pytest.mark.parametrize("labels_apart", [False, True])
def test_labels_that_come_after_the_history_find_its_waiting_records(site, tmp_path, labels_apart):
    config = site.write_config(PIPELINE, key="card", labels=f"{site.input}.labels")
    known, waiting = HISTORY[:1700], HISTORY[1700:]
    history, flags = [*known, *unlabelled(waiting)], []
    if labels_apart:
        timed = [label | {"time": each["time"]} for label, each in zip(outcomes(known), known, strict=True)]
        history, flags = unlabelled(HISTORY), ["--labels", write_csv(tmp_path / "known.csv", timed)]
    source = write_csv(tmp_path / "history.csv", history)
    done("bootstrap", source, *flags, "--config", config, "--partitions", 2)
    strays = [{"payment_id": "long-ago", "card": "card-1", "outcome": "fraud"}, {"payment_id": "keyless"}]
    late = write_csv(tmp_path / "late.csv", [*strays, *outcomes(waiting)])
    sent = done("produce", "--labels", late, "--config", config).err
    assert "line 3: no value in 'card'" in sent and f"Sent 301 messages to {site.input}.labels" in sent
    daemon = Run(site, config)
    daemon.until(lambda: daemon.learnt() >= len(HISTORY))
    counts = [status.label_outcomes for status in daemon.statuses.values()]
    assert [sum(each[name] for each in counts) for name in ("learnt", "unmatched", "carried")] == [2000, 1, 0]


def test_a_challenger_starts_where_the_live_group_stood_and_keeps_out_of_its_topics(site, files, tmp_path):
    live_topics = {"key": "card", "alerts": f"{site.input}.alerts", "output": f"{site.input}.out"}
    live, group = site.write_config(PIPELINE, **live_topics), f"{site.input}.challenger"
    done("produce", files["history"], "--config", live, "--partitions", 2)
    daemon = Run(site, live).scored(len(HISTORY))
    site.read(site.state)  # until the last commit can be seen
    done("export", tmp_path / "live", "--config", live)

    copied = site.write_config(PIPELINE, group=group, **live_topics)
    for command in (["bootstrap", "--checkpoint", tmp_path / "live", "--config"], ["run"]):
        process = site.spawn(*command, copied)
        assert process.wait() == 2
        assert all(word in process.errors_text for word in ("kafka.output", "kafka.alerts", site.group))

    challenger = site.write_config(PIPELINE.replace("48/1d", "480/1d"), key="card", group=group)
    done("produce", files["today"], "--config", live)
    done("bootstrap", "--checkpoint", tmp_path / "live", "--config", challenger)
    Run(site, challenger).scored(len(TODAY)).stop()
    daemon.scored(len(RECORDS))
    theirs, ours = results_of(site, live_topics["output"]), results_of(site, f"{group}.results")
    assert len(theirs) == len(RECORDS)
    theirs = [each for each in theirs if each["id"] >= TODAY[0]["payment_id"]]
    assert by_id(ours, but=("review",)) == by_id(theirs, but=("review",))
    assert sum(each["review"] for each in ours) > 3 * sum(each["review"] for each in theirs)

    daemon.stop()
    assert "kafka.output" in refusal("bootstrap", files["history"], "--config", copied)
    promoted = site.spawn("run", site.write_config(PIPELINE, group=group, shared_topics=True, **live_topics))
    assert eventually(lambda: promoted.logged("started"))


def test_what_cannot_work_is_refused_before_anything_is_written(site, files, tmp_path):
    config, keyless = site.write_config(PIPELINE, key="card"), site.write_config(PIPELINE)
    assert "does not exist" in refusal("bootstrap", files["history"], "--config", config)
    site.create(partitions=2)
    assert "Has this pipeline been started?" in refusal("export", tmp_path / "out", "--config", config)
    assert "set kafka.key" in refusal("bootstrap", files["history"], "--config", keyless)
    assert "either HISTORY" in refusal("bootstrap", "--config", config)
    assert "kafka.labels" in refusal(
        "produce", files["today"], "--labels", files["today"], "--config", config
    )
    misspelt = site.write_config(PIPELINE, key="crad")
    assert "kafka.key: no field 'crad'" in refusal("bootstrap", files["history"], "--config", misspelt)

    saved = tmp_path / "saved"
    flags = "--limit", 50, "--key", "channel", "--partitions", 2, "--checkpoint", saved
    windowless = site.write_config(PIPELINE.partition("[windows")[0], key="card")
    summary_of(files["today"], "--config", windowless, *flags)
    assert "keyed by 'channel'" in refusal("bootstrap", "--checkpoint", saved, "--config", config)
    with Site(site.broker, tmp_path) as other:
        flags = "--config", other.write_config(PIPELINE), "--partitions", 1
        assert "the input's is 1" in refusal("bootstrap", "--checkpoint", saved, *flags)
    assert "no worker has written" in refusal("export", tmp_path / "out", "--config", config)
    assert site.read(site.state) == site.read(site.input) == []
