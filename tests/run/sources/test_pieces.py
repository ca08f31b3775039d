import pytest

from streamens.config.loading import load_config
from streamens.run.inputs import open_source
from streamens.run.loop import Loop
from streamens.run.sources.source import InPieces


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_pieces_lose_no_record_and_no_rejection(tmp_path, size):
    broken = {0, 7, 8, 30, 59}
    path = tmp_path / "stream.csv"
    path.write_text("x,y\n" + "".join(f"{row},{row % 2}{',1,2' * (row in broken)}\n" for row in range(60)))
    source, config = open_source(
        [str(path)], load_config(None, {"label": "y", "anomaly": {"enabled": False}})
    )
    outcomes = []
    Loop(config, InPieces(source, lambda _: size)).run([outcomes.append])
    assert [row for each in outcomes for row in each.table["row"].to_pylist()] == sorted(
        {*range(60)} - broken
    )
    assert [rejection.row for each in outcomes for rejection in each.rejections] == sorted(broken)
    assert max(each.table.num_rows for each in outcomes) <= size
