"""What is forgotten, so that the memory of alerts is bounded."""

from streamens.anomaly import dismissals
from streamens.anomaly.scale import AT_REFERENCE
from streamens.outcome import Cause


def test_old_runs_of_alerts_are_forgotten_unless_they_were_dismissed(monkeypatch):
    monkeypatch.setattr(dismissals, "MOST_WAITING", 5)
    monkeypatch.setattr(dismissals, "MOST_DISMISSED", 5)
    memory, sizes = dismissals.Dismissals(), []
    cause, score = Cause("cpu", 90.0, 15.0, 10.0, 20.0, "cpu=90"), 2 * AT_REFERENCE
    for serial in range(100, 300):
        memory.alerted(f"host {serial}", 0, serial, cause, score)
        memory.judge(100, is_real=False)
        sizes.append(len(memory.state()["patterns"]))
    assert max(sizes[100:]) == max(sizes[:100])

    memory.judge(101, is_real=False)
    memory.judge(295, is_real=False)
    scores = [memory.lowered(f"host {serial}", cause, score) for serial in (100, 101, 295)]
    assert scores == [AT_REFERENCE, score, AT_REFERENCE]
