import json

import pyarrow as pa
import pyarrow.csv
import pytest

from streamens.run.kept import Kept
from streamens.run.partitions.router import partition_of
from streamens.state.folder import read_checkpoint
from tests.broker.stream import Run
from tests.cli.running import refusal, run
from tests.erasure.people import PERSON, orders, traces_in

FLAGS = "--label", "label", "--id", "order", "--time", "at", "--positive", "fraud", "--no-anomaly"
THEIRS = [3, 200, 450, 640]


@pytest.mark.parametrize("partitions", [(), ("--key", "customer", "--partitions", 2)])
def test_a_replay_forgets_them_in_every_checkpoint_and_goes_on(partitions, tmp_path):
    file, folder = tmp_path / "orders.csv", tmp_path / "state"
    pyarrow.csv.write_csv(pa.Table.from_pylist(orders(900, 300, THEIRS)), file)
    replay = "replay", file, *FLAGS, *partitions, "--checkpoint", folder, "--json"
    run(*replay, "--limit", 300)
    run(*replay, "--limit", 700)
    assert traces_in(read_checkpoint(folder)) and Kept(folder).all()

    assert "Did you mean 'customer'" in refusal("erase", "custmer", PERSON, "--checkpoint", folder)
    assert "4 records" in run("erase", "customer", PERSON, "--checkpoint", folder).err
    assert traces_in(read_checkpoint(folder)) == {} and not Kept(folder).all()
    assert json.loads(run(*replay).out)["records"] == 900


def test_the_workers_forget_them_in_every_partition_at_their_next_commit(either, tmp_path):
    settings = 'id = "order"\ntime = "at"\nevent = "kind"\nlabel = "label"\n[anomaly]\nenabled = false\n'
    config, records = (
        either.write_config(settings, key="shop", snapshot_interval="1h"),
        orders(700, 300, THEIRS),
    )
    either.create(partitions=2)
    for partition in range(2):
        own = [each for each in records if partition_of(each["shop"], 2) == partition]
        either.send(own, [each["shop"].encode() for each in own], partition)
    worker = Run(either, config)
    worker.until(lambda: worker.total("results") == 700)

    def traces():
        assert "Exported" in run("export", tmp_path / "export", "-c", config).err
        return traces_in(read_checkpoint(tmp_path / "export"))

    assert traces()
    assert "2 partitions" in run("erase", "customer", PERSON, "-c", config).err
    worker.until(lambda: sum(len(each.erasures) for step in worker.steps for each in step.outcomes) == 2)
    assert traces() == {}
    worker.stop()
    assert not either.read(f"{either.group}.dead-letters") and not Kept(tmp_path / "export").all()
