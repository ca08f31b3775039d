"""How much of a record's strangeness is news. Alerts rest on that part alone."""

from typing import NamedTuple

import numpy as np

from streamens.detect.arrays import Floats
from streamens.detect.schedule import longest_incident
from streamens.kernel import kernel

# All in the detectors' mean evidence.
CALM = 3.5  # the envelope of steady data stays about here, so there nothing is discounted
STRANGE = 5.5  # about where steady data alerts at the default rate
SUDDEN = 8.0  # after the discount; from here a record opens an incident
WORSE = 1.0  # than the peak, for a record to be news though it crept up

RISE = 0.3  # of the way to a record above the envelope, so that it takes a few to raise it
MEMORY = 0.2  # of the envelope, in the records that the budget allows one alert
LONGEST_MEMORY = 200  # records; a rough spell must not dull the alerts for long after it
PEAK_MEMORY = 15  # times the envelope's


class Pace(NamedTuple):
    fall: float  # of the way to a record below the envelope
    longest_incident: int


class Envelope(NamedTuple):
    envelope: float = 0.0  # runs along the top of the evidence, incidents aside
    peak: float = 0.0  # the highest evidence, slowly forgotten
    spent: int = 0  # records of incidents, less the calm ones since
    in_incident: bool = False


class Habit:
    """Discounts evidence by how high it has been running lately.

    The detectors stand still between fits, so drift or a rough spell keeps their evidence high, and each
    of its records would alert. Two kinds of record keep all their evidence: those of an *incident*, which
    began with a leap, and one that is clearly worse than any of late.
    """

    def __init__(self, alert_rate: float, horizon: int) -> None:
        self._pace = Pace(min(max(alert_rate / MEMORY, 1 / LONGEST_MEMORY), 1.0), longest_incident(horizon))
        self.recent = Envelope()

    def shares(self, means: Floats, learns: bool) -> Floats:
        """For the mean evidence of consecutive records, the share of each that is news."""
        shares = np.ones(len(means))
        recent = Envelope(*_discount(self.recent, self._pace, means, learns, shares))
        if learns:
            self.recent = recent
        return shares


@kernel
def _discount(
    recent: Envelope, pace: Pace, means: Floats, learns: bool, shares: Floats
) -> tuple[float, float, int, bool]:
    envelope, peak, spent, in_incident = recent
    for record in range(len(means)):
        if not learns:
            envelope, peak, spent, in_incident = recent
        evidence = means[record]
        news = max(evidence - max(envelope - CALM, 0), 0)
        in_incident = spent < pace.longest_incident and (
            news > SUDDEN or (in_incident and evidence > STRANGE)
        )
        peak -= peak * pace.fall / PEAK_MEMORY
        if evidence > max(peak + WORSE, STRANGE):
            peak = evidence
        elif news < evidence and not in_incident:
            shares[record] = news / evidence
        if in_incident:
            spent += 1
        else:
            envelope += (evidence - envelope) * (max(RISE, pace.fall) if evidence > envelope else pace.fall)
            if spent and evidence < STRANGE:
                spent -= 1
    return envelope, peak, spent, in_incident
