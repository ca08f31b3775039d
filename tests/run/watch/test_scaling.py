"""The same file, with a `[kafka]` table."""

import pytest

from streamens.cli import main
from streamens.evaluation.times import iso_time
from tests.broker.site import eventually
from tests.broker.stream import Run
from tests.run.watch.story import minute


def test_the_daemon_pages_for_what_produce_read_from_prometheus(prometheus, site):
    span = f'since = "{iso_time(minute(-100))}"\nuntil = "{iso_time(minute(20))}"\nstep = "15s"'
    table = f'[prometheus]\nurl = "{prometheus.url}"\nqueries = ["queue_latency_seconds"]\n{span}\n'
    config = site.write_config(f"{table}[incidents]\nenabled = true\n")
    with pytest.raises(SystemExit, match="0"):
        main(["produce", "prometheus:", "--config", str(config)])
    Run(site, config).scored(6 * 481)
    events = [each.json for each in eventually(lambda: site.read(f"{site.group}.incidents"))]
    assert [each["labels"]["team"] for each in events if each["event"] == "opened"] == ["payments"]
