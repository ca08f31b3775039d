"""The one scale of `anomaly_score`, and its one threshold."""

import math

AT_REFERENCE = 5.0  # the score of a record that is level with the peaks of its past


def threshold(alert_rate: float) -> float:
    """Normal records score above `s` less often than `exp(-s)`."""
    return -math.log(alert_rate)


RARE = threshold(0.001)  # the score of a reference, and the detectors' mean evidence for a clear anomaly
