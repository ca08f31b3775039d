import hashlib
import json
import random

import numpy as np
import pyarrow as pa
import pytest

from streamens.config.loading import load_config
from streamens.config.schema import Config
from streamens.errors import CheckpointError
from streamens.state.components import Stored, restoring
from streamens.state.envelope import DTYPES, HEADER, MAGIC, VERSION, pack, unpack

STATE = {
    "random": np.random.default_rng(0).bit_generator.state,
    "floats": [float("nan"), float("inf"), -0.0, 0.1 + 0.2, 1.0],
    "texts": ["", "naïve 日本", "\ud800", None],
    "nested": [{"transposed": np.arange(6.0).reshape(2, 3).T}, [np.zeros((0, 3), dtype=np.bool_), True]],
    "arrays": {dtype: np.arange(5).astype(dtype) for dtype in sorted(DTYPES)},
}
ENGINES, RUN = [{"part": Stored(3, STATE)}, {}], {"position": Stored(1, {"rows": 7})}


def sealed(body, outline_size, size, version=VERSION):
    """A blob with a correct checksum around any body, as someone with write access could make."""
    header, packed = HEADER.pack(MAGIC, version, outline_size, size), pa.compress(body, "zstd", asbytes=True)
    return header + hashlib.sha256(header + packed).digest() + packed


def with_arrays(entries, data):
    text = json.dumps({"written_by": "0", "config": {}, "state": {"a": None, "b": 1}, "arrays": entries})
    return sealed(text.encode() + data, len(text), len(text) + len(data))


def test_a_state_comes_back_to_the_last_bit():
    blob = pack(ENGINES, RUN, Config(label="outcome"))
    checkpoint = unpack(blob, "here")
    assert repr((checkpoint.engines, checkpoint.run)) == repr((ENGINES, RUN))
    assert (checkpoint.version, checkpoint.config["label"]) == (3, "outcome")
    assert pack(checkpoint.engines, checkpoint.run, Config(label="outcome")) == blob


def test_restored_arrays_are_fit_for_kernels():
    flags = (
        unpack(pack(ENGINES, RUN, Config()), "here").engines[0]["part"].state["nested"][0]["transposed"].flags
    )
    assert flags.writeable and flags.aligned and flags.c_contiguous


def test_the_kafka_table_is_left_out():
    config = load_config(overrides={"kafka": {"brokers": ["private.example:9092"], "input": "payments"}})
    assert pack(ENGINES, RUN, config) == pack(ENGINES, RUN, Config())


@pytest.mark.parametrize("value", [object(), b"bytes", np.array(["text"]), np.array([None]), {1: 2}, {3}])
def test_what_is_not_plain_data_is_not_stored(value):
    with pytest.raises(TypeError, match=r"'part', 'state', 'stage', 0\]"):
        pack([{"part": Stored(1, {"stage": [value]})}], {}, Config())


def test_every_cut_and_every_changed_byte_is_refused():
    blob = pack(ENGINES, RUN, Config())
    for at in range(len(blob)):
        for damaged in blob[:at], blob[:at] + bytes([blob[at] ^ 1]) + blob[at + 1 :]:
            with pytest.raises(CheckpointError, match=r"^here: "):
                unpack(damaged, "here")


@pytest.mark.parametrize(
    ("blob", "cause"),
    [
        (b"row,prediction\n", "not a streamens checkpoint"),
        (sealed(b"{}", 2, 2, version=VERSION + 1), f"format version {VERSION + 1}.*Upgrade"),
        (with_arrays([], b""), "unexpected form"),
        (pack([{"part": Stored(0, {})}], {}, Config()), "has no version"),
        (sealed(b"{}", 2, 1 << 60), "larger than any"),
        (sealed(b"{}", 1 << 27, 1 << 27), "less than its stated size"),
        (sealed(b"[" * 100_000, 100_000, 100_000), "damaged"),
        (with_arrays([[["a"], "|O", [1]]], bytes(8)), "not a block of numbers"),
        (with_arrays([[["a"], "<f8", [-1, -1]]], bytes(8)), "not a block of numbers"),
        (with_arrays([[["a"], "<f8", [1 << 40]]], bytes(8)), "do not add up"),
        (with_arrays([[["a"], "<f8", [0, 1 << 70]]], b""), "damaged"),
        (with_arrays([[["b"], "<f8", [1]]], bytes(8)), "no place"),
        (with_arrays([[[], "<f8", [1]]], bytes(8)), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hostile_blob_is_refused_with_its_cause(blob, cause):
    with pytest.raises(CheckpointError, match=cause):
        unpack(blob, "here")


def test_a_body_is_not_inflated_past_its_stated_size():
    text = json.dumps({"written_by": "0", "config": {}, "state": {}, "arrays": []}).encode()
    with pytest.raises(CheckpointError, match="more than its stated size"):
        unpack(sealed(text + bytes(50_000_000), len(text), len(text)), "here")


def test_fuzzing_behind_the_checksum_raises_only_checkpoint_errors():
    blob = pack(ENGINES, RUN, Config())
    _, _, outline_size, size = HEADER.unpack_from(blob)
    body = pa.decompress(blob[HEADER.size + 32 :], size, "zstd", asbytes=True)
    draw, refused = random.Random(0), 0
    for _ in range(3000):
        changed = bytearray(body)
        for _ in range(draw.randint(1, 3)):
            changed[draw.randrange(outline_size)] = draw.choice(b'0123456789-[]{}",:.e\xffn')
        try:
            unpack(sealed(bytes(changed), outline_size, size), "here")
        except CheckpointError:
            refused += 1
    assert 0 < refused < 3000


def test_a_state_of_another_form_is_a_checkpoint_error():
    with pytest.raises(CheckpointError, match=r"here: cannot resume.*engine"), restoring("here"):
        {}["engine"]
