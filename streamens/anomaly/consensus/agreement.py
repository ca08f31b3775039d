"""How the voters' evidence has moved together."""

import numpy as np

from streamens.anomaly.consensus.votes import Floats, Votes, reseated
from streamens.state import checks
from streamens.state.state import State

# In records. The long memory is precise. The short one overrules it where the two differ by more
# than chance, which is how a voter that goes bad is noticed early.
HALF_LIVES = np.array([1_000.0, 10_000.0])
SHORT, LONG = range(2)
SURPRISE = 2.5  # standard errors
STRONGEST_EVIDENCE = 7.0  # about one in a thousand; uncapped, a single wild record would set a correlation
# Evidence is rounded to this step. Sums of products over a block (of up to 10,000 records) are then
# exact, so the order in which BLAS adds them, and thus its number of threads, changes no bit.
STEP = 1 / 128
DUPLICATE = 0.9  # the correlation from which two voters say the same thing
TINY = 1e-12

PRODUCTS, SQUARES, SQUARED_PRODUCTS = range(3)
RECORDS, VOTED, FIRED, EVIDENCE = range(4)


def beyond_chance(values: Floats, chance: Floats) -> Floats:
    """0 within `chance` of 0, and soon the whole value outside it."""
    return np.asarray(values * np.maximum(1 - chance**2 / (values**2 + TINY), 0))


class Agreement:
    """Decayed sums for each voter, and for each pair over the records on which both voted."""

    def __init__(self) -> None:
        self.names: tuple[str, ...] = ()
        self._singles = np.zeros((2, 4, 0))  # [memory, sum, voter]
        self._pairs = np.zeros((2, 3, 0, 0))  # [memory, sum, voter, voter]

    def learn(self, votes: Votes) -> None:
        self._reseat(votes.names)
        records = len(votes.evidence)
        kept = 0.5 ** (records / HALF_LIVES)
        voted = (~np.isnan(votes.evidence)).astype(np.float64)
        evidence = np.rint(np.fmax(votes.evidence, 0).clip(max=STRONGEST_EVIDENCE) / STEP) * STEP
        ones = np.ones(records)
        self._singles *= kept[:, None, None]
        self._singles[:, RECORDS] += records
        self._singles[:, VOTED:] += [ones @ voted, ones @ np.fmax(votes.fired, 0), ones @ evidence]

        deviations = (evidence - np.rint(self.usual_evidence / STEP) * STEP) * voted
        squares = deviations * deviations
        self._pairs *= kept[:, None, None, None]
        self._pairs[:, SQUARED_PRODUCTS] *= kept[:, None, None]  # a variance decays with the square
        self._pairs += [deviations.T @ deviations, squares.T @ voted, squares.T @ squares]

    @property
    def usual_evidence(self) -> Floats:
        return self._ratio(SHORT, EVIDENCE, VOTED)

    @property
    def firing_rate(self) -> Floats:
        return self._ratio(LONG, FIRED, VOTED)

    @property
    def turnout(self) -> Floats:
        """The share of recent records on which each voter did not abstain."""
        return self._ratio(SHORT, VOTED, RECORDS)

    @property
    def spread(self) -> Floats:
        """The root mean square of each voter's departure from its usual evidence; abstaining is none."""
        squares = self._pairs[LONG, SQUARES].diagonal()
        return np.asarray(np.sqrt(squares / np.maximum(self._singles[LONG, RECORDS], TINY)))

    def correlations(self) -> tuple[Floats, Floats]:
        """[voter, voter], and the standard error that each would have if it were chance."""
        spreads = np.sqrt(self._pairs[:, SQUARES])
        scale = spreads * spreads.transpose(0, 2, 1) + TINY
        measured = self._pairs[:, PRODUCTS] / scale
        errors = np.sqrt(self._pairs[:, SQUARED_PRODUCTS]) / scale
        change = beyond_chance(measured[SHORT] - measured[LONG], SURPRISE * errors[SHORT])
        return measured[LONG] + change, errors[LONG]

    def duplicates(self) -> list[list[str]]:
        correlations, errors = self.correlations()
        alike = (correlations >= DUPLICATE) & (correlations > SURPRISE * errors)
        np.fill_diagonal(alike, False)
        return [[self.names[other] for other in np.flatnonzero(row)] for row in alike]

    def state(self) -> State:
        return {"names": list(self.names), "singles": self._singles, "pairs": self._pairs}

    def restore(self, state: State) -> None:
        self.names, voters = tuple(state["names"]), len(state["names"])
        self._singles = checks.array(state, "singles", np.float64, 2, 4, voters)
        self._pairs = checks.array(state, "pairs", np.float64, 2, 3, voters, voters)

    def _ratio(self, memory: int, part: int, whole: int) -> Floats:
        return np.asarray(self._singles[memory, part] / np.maximum(self._singles[memory, whole], TINY))

    def _reseat(self, names: tuple[str, ...]) -> None:
        self._singles = reseated(self._singles, self.names, names)
        for _ in range(2):
            self._pairs = reseated(self._pairs, self.names, names).swapaxes(2, 3)
        self._pairs = np.ascontiguousarray(self._pairs)
        self.names = names
