"""Whatever a release has offered is still there. Additions are free."""

from pathlib import Path

import pytest

from tests.compatibility.daemon import daemon
from tests.compatibility.make_lists import WITHOUT_A_BROKER


def lost(part, found):
    lists = Path(__file__).parent.glob(f"version*/{part}.txt")
    released = {line for path in lists for line in path.read_text().splitlines()}
    assert released
    return sorted(released - set(found))


@pytest.mark.parametrize("part", WITHOUT_A_BROKER)
def test_nothing_released_is_gone(part, tmp_path):
    assert lost(part, WITHOUT_A_BROKER[part](tmp_path)) == []


def test_no_message_field_metric_or_route_is_gone(broker, tmp_path):
    assert lost("daemon", daemon(broker, tmp_path)) == []
