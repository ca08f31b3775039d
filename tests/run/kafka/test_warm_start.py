"""A partition that begins from a checkpoint file."""

import pyarrow as pa

from streamens import Pipeline
from tests.broker.stream import Run, payments, split_labels, without_position
from tests.models.generated import checkpoint_of


def test_a_new_partition_begins_warm_and_is_taken_over_without_the_file(site, tmp_path):
    source = tmp_path / "source"
    checkpoint_of(pa.Table.from_pylist(payments(1000, seed=1)), source, label="fraud", id="id")
    config = site.write_config(f'[anomaly]\nenabled = false\n[predict]\nwarm_start = ["{source}"]')
    records, _ = split_labels(payments(200))
    expected = Pipeline(config).process(records).table.to_pylist()

    site.create()
    site.send(records[:100])
    Run(site, config).scored(100).crash()
    source.unlink()
    site.send(records[100:])
    Run(site, config).scored(100).stop()
    assert without_position(site.read(site.results)) == expected
    assert expected[0]["prediction"] is not None
