import io

import fastavro
import pytest

from streamens.errors import InputError
from tests.broker.serializers import avro_record
from tests.cli.running import summary_of
from tests.connectors.reading import contents, saved

SCHEMA = avro_record(x="double", card=avro_record("Card", zip="string"))
RECORDS = [{"x": at * 37 % 101 / 8, "card": {"zip": f"{at % 30:05}"}} for at in range(9000)]


def container(records=RECORDS, codec="null", schema=SCHEMA):
    stream = io.BytesIO()
    fastavro.writer(stream, schema, records, codec)
    return stream.getvalue()


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard"])
def test_a_file_is_known_by_its_first_bytes(tmp_path, codec):
    found = contents(saved(tmp_path, "part-0", container(codec=codec)))
    assert found.records == [{"x": each["x"], "card.zip": each["card"]["zip"]} for each in RECORDS]
    assert found.rows == list(range(9000))


def test_replay_takes_the_kinds_from_the_schema(tmp_path):
    summary = summary_of(saved(tmp_path, "a.avro", container(RECORDS[:500])))
    assert {field["name"]: field["kind"] for field in summary["fields"]} == {
        "x": "number",
        "card.zip": "category",
    }


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (container()[:-30], "what follows record"),
        (b"x,y\n1,2\n", "the header"),
        (container([], schema=avro_record("Node", next=["null", "Node"])), "contains itself"),
    ],
    ids=["cut short", "not Avro", "recursive"],
)
def test_a_bad_file_is_named(tmp_path, data, cause):
    with pytest.raises(InputError, match=rf"a\.avro: .*{cause}"):
        contents(saved(tmp_path, "a.avro", data))
