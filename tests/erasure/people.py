"""A stream with one person whose every value can be looked for in a checkpoint's bytes."""

import numpy as np

from streamens.state.blocks import Block
from streamens.stream import archive, ledger

PERSON, DEVICE, NOTE = "person-to-forget", "device-of-theirs", "leave it behind the xylophone"
AMOUNTS = [73.8125 + step / 1021 for step in range(5)]
ZSTD = b"\x28\xb5\x2f\xfd"
# A series that is shared with others keeps its first and latest numbers, with nothing to say whose they were.
# So may a tree, as a split point.
ANONYMOUS = ("first_values", "reading", "windows", "threshold")


def orders(count, customers, theirs, seed=0):
    """`theirs` are the rows of the person's orders."""
    random = np.random.default_rng(seed)
    words = np.array(["please", "ring", "twice", "gift", "wrap", "door", "after", "five", "thanks", "fast"])
    records = []
    for row, customer in enumerate(random.integers(customers, size=count).tolist()):
        record = {
            "order": f"o{row}",
            "at": 1_700_000_000 + 60 * row,
            "customer": f"c{customer}",
            "device": f"d{customer}",
            "shop": f"s{random.integers(12)}",
            "amount": float(random.integers(1, 200)),
            "note": " ".join(random.choice(words, 6)),
            "label": "fraud" if customer % 20 == 0 else "fine",
        }
        if row in theirs:
            amount = AMOUNTS[theirs.index(row) % len(AMOUNTS)]
            record |= {"customer": PERSON, "device": DEVICE, "amount": amount, "note": NOTE, "label": "fraud"}
        records.append(record)
    return records


def plain_bytes(state):
    """All of a state, with its blocks decompressed."""
    if isinstance(state, dict):
        return b"|".join(plain_bytes(pair) for pair in state.items() if pair[0] not in ANONYMOUS)
    if isinstance(state, list | tuple):
        return b"|".join(map(plain_bytes, state))
    if isinstance(state, Block):
        data = state.read()
        if data[4:5] == b"[":  # after its size, the JSON header of waiting records
            return plain_bytes(archive.unseal(state))
        return ledger._entries_in(state).tobytes() if data.startswith(ZSTD, 4) else data
    return state.tobytes() if isinstance(state, np.ndarray) else str(state).encode()


def traces_in(checkpoint):
    """By component, which of the person's values its bytes hold."""
    marks = {text: text.encode() for text in (PERSON, DEVICE, NOTE)}
    marks |= {(each, kind): np.array(each, kind).tobytes() for each in AMOUNTS for kind in ("f4", "f8")}
    found = {}
    for snapshot in [*checkpoint.engines, checkpoint.run]:
        for name, stored in snapshot.items():
            for key, part in stored.state.items():
                data = plain_bytes(part)
                if own := [mark for mark, text in marks.items() if text in data]:
                    found[f"{name}.{key}"] = own
    return found
