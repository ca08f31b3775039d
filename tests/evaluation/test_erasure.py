"""What a replay stores beside its engines holds nothing of a person who has been erased."""

import json
import shutil

import pytest

from streamens.state.folder import read_checkpoint
from tests.cli.running import summary_of
from tests.erasure.people import PERSON, orders, plain_bytes, traces_in

THEIRS = [3, 200, 450, 696, 699]
FLAGS = "--label label --positive fraud --id order --time at --event kind"
CASES = {
    "money": "--no-anomaly --amount amount --review-rate 0.5 --case-by device --explain",
    "verdicts": "--no-anomaly --review-rate 1 --truth truth --verdicts-after 4h",
    "true incidents": "--per customer --anomaly-truth truth --incidents pages.jsonl",
    "true incidents of their device": "--per device --anomaly-truth truth --incidents pages.jsonl",
}


@pytest.mark.parametrize("case", CASES)
def test_neither_the_checkpoint_nor_the_summary_quotes_them(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events = [each | {"truth": int(each["customer"] == PERSON)} for each in orders(700, 150, THEIRS)]
    events = [each | {"amount": each["amount"] / 10} if not each["truth"] else each for each in events]
    events += [
        {"kind": "erasure", "customer": PERSON, "order": PERSON},
        {"kind": "erasure", "customer": PERSON},
    ]
    (tmp_path / "in.jsonl").write_text("".join(f"{json.dumps(each)}\n" for each in events))
    arguments = "in.jsonl", *FLAGS.split(), *CASES[case].split(), "--checkpoint", "saved"

    def quotes(summary):
        stored = read_checkpoint(tmp_path / "saved")._replace(engines=[])
        found = json.dumps(summary).encode() + plain_bytes([each.state for each in stored.run.values()])
        return [
            *traces_in(stored),
            *(row for row in THEIRS if f'o{row}"'.encode() in found.replace(b"|", b'"')),
        ]

    assert quotes(summary_of(*arguments, "--limit", 700))
    shutil.rmtree("saved")
    summary = summary_of(*arguments)
    assert not quotes(summary) and not traces_in(read_checkpoint(tmp_path / "saved"))
    assert [each["cause"] for each in summary["rejections"]] == ["(erased)"]
