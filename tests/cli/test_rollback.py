"""Kept checkpoints, and `streamens rollback`."""

from contextlib import closing

import pytest

from streamens import Pipeline
from streamens.run.kept import MOST_KEPT, Kept
from streamens.state.folder import CheckpointFolder
from tests.broker.cards import card_payments, unlabelled, write_csv
from tests.cli.running import refusal, run, summary_of

RECORDS = card_payments(700)
FLAGS = "--label", "outcome", "--id", "payment_id", "--no-anomaly", "--model-version"


@pytest.fixture
def replay(tmp_path):
    def to(limit):
        files = "--checkpoint", tmp_path / "saved", "--output", tmp_path / "out.csv"
        summary_of(write_csv(tmp_path / "in.csv", RECORDS), *FLAGS, *files, "--limit", limit)
        return (tmp_path / "out.csv").read_bytes()

    return to


def answer(path):
    return Pipeline.load(path).score_one(unlabelled(RECORDS)[0])


def test_the_last_few_are_kept_and_going_back_can_be_undone(replay, tmp_path):
    saved, answers = tmp_path / "saved", {}
    for limit in range(100, 800, 100):
        whole = replay(limit)
        answers[limit] = answer(saved)
    replay(700)  # which reads nothing new
    listed = [line.split() for line in run("rollback", saved).out.splitlines()[1:]]
    assert [(each[0], each[-1]) for each in listed] == [(f"{n}", f"{n}00") for n in range(2, 2 + MOST_KEPT)]

    assert run("rollback", saved, 2).status == 0 and answer(saved) == answers[200] != answers[700]
    assert run("rollback", saved, 7).status == 0 and answer(saved) == answers[700]
    assert run("rollback", saved, 3).status == 0 and replay(700) == whole


def test_the_first_save_after_an_erasure_drops_them_and_later_ones_are_kept_again(tmp_path):
    events = [each | {"kind": "record"} for each in RECORDS[:400]]
    events[250] = {"kind": "erasure", "card": "card-1"}
    flags = (
        write_csv(tmp_path / "in.csv", events),
        *FLAGS,
        "--event",
        "kind",
        "--checkpoint",
        tmp_path / "saved",
    )
    for limit, rows in {100: [], 200: [100], 300: [], 400: [300]}.items():
        summary_of(*flags, "--limit", limit)
        assert [each.rows for each in Kept(tmp_path / "saved").all()] == rows


def test_a_damaged_checkpoint_can_be_left_and_is_never_gone_back_to(replay, tmp_path):
    saved = tmp_path / "saved"
    replay(100)
    assert "no kept checkpoints" in refusal("rollback", saved)
    replay(200)
    assert "keeps checkpoints 1, and no 4" in refusal("rollback", saved, 4)
    with closing(CheckpointFolder(saved)):
        assert "is using this folder" in refusal("rollback", saved, 1)

    (saved / "checkpoint").write_bytes((saved / "checkpoint").read_bytes()[:-9])
    assert run("rollback", saved, 1).status == 0
    assert "damaged" in refusal("rollback", saved, 2)
    assert answer(saved) == answer(Kept(saved).all()[0].path)
