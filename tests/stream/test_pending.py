"""Records that wait longer than the ring holds."""

import pickle

import numpy as np
import pytest

from streamens.state.blocks import Block
from streamens.stream.archive import SEGMENT
from streamens.stream.operations import LEARN, SCORE, WAITS, scoring
from streamens.stream.pending import LARGEST_RING, Pending, PendingColumn

RECORDS = 3 * LARGEST_RING


def operations_with_labels(random):
    """A label after every fourth record, for any earlier one."""
    operations = scoring(RECORDS + RECORDS // 4)
    operations["kind"][4::5], operations["effects"] = LEARN, WAITS
    is_score = operations["kind"] == SCORE
    operations["scored"] = scored = np.cumsum(is_score) - is_score
    operations["serial"] = np.where(is_score, scored, random.random(len(scored)) * scored)
    return operations


def opened(state=None, width=1):
    pending = Pending(10**9)
    column = PendingColumn(pending, "own", np.float64, width, fill=-1)
    if state:
        pending.restore(state["pending"])
        column.restore(state, "own")
    return pending, column


@pytest.mark.parametrize("batches", [1, 7])
def test_a_label_finds_what_was_kept_for_its_record_through_restarts_and_new_columns(batches):
    random = np.random.default_rng(batches)
    pending, column = opened()
    for batch in np.array_split(operations_with_labels(random), batches):
        for run in pending.runs(batch, oldest=0):
            column.grow(1 + (pending.scored > LARGEST_RING))
            is_score, width = run["kind"] == SCORE, column.values.shape[1]
            rows = np.where(is_score, run["serial"], np.nan)[:, None].repeat(width, axis=1)
            column.exchange(run["slot"].astype(np.int64), is_score, rows)
            np.testing.assert_array_equal(rows[:, 0], run["serial"])
            assert width == 1 or (rows[run["serial"] < LARGEST_RING - SEGMENT, 1] == -1).all()
        state = {"pending": pending.state(), "own": column.stored()}
        assert len(state["own"]) <= LARGEST_RING
        pending, column = opened(pickle.loads(pickle.dumps(state)), width)


def test_only_records_that_still_wait_are_stored():
    pending, _ = opened()
    operations = scoring(RECORDS)
    operations["effects"] = WAITS
    assert sum(map(len, pending.runs(operations, oldest=RECORDS - LARGEST_RING - 2 * SEGMENT))) == RECORDS
    assert len(pending.state()["archive"]["blocks"]) == 2
    assert [*pending.runs(operations[:0], oldest=RECORDS - 5)] == []
    assert (pending.state()["archive"]["blocks"], len(pending.state()["serials"])) == ([], 5)


def test_a_block_gives_back_any_part_of_its_bytes():
    data = np.random.default_rng(0).bytes(300_000)
    block = Block(data)
    assert (block.read(), block.read(70_000, 140_001)) == (data, data[70_000:140_001])
    assert block.name == Block(data).name != Block(data[1:]).name
