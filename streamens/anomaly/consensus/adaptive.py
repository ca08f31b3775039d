"""The default consensus: trust voters that independent voters bear out, and count copies once."""

from collections.abc import Collection

import numpy as np

from streamens.anomaly.consensus.agreement import DUPLICATE, TINY, Agreement, beyond_chance
from streamens.anomaly.consensus.base import Consensus
from streamens.anomaly.consensus.sharpening import sharpened
from streamens.anomaly.consensus.votes import Floats, Votes, reseated, weighted_sums
from streamens.state import checks
from streamens.state.state import State

DISTINCT = 0.4  # good voters correlate about this much through the anomalies alone; more is likeness
CHANCE = 1.5  # standard errors within which a correlation counts for nothing
# How far a copy's agreement counts. Near-perfect voters look like copies, and must still beat random
# ones; the less often they fire, the likelier that is what they are.
LEAST_COPY_SUPPORT, MOST_COPY_SUPPORT = 0.08, 0.25
COMMON_RATE = 0.07  # a voter that fires more often than this mostly fires on normal records
ROUNDS = 3  # of passing trust around; run to the end, the largest clique would take all of it
FULL_TRUST = 0.8  # of the best support, so that decent voters count alike
GRANTED_SUPPORT = 0.002  # keeps the weights even while nothing has been shown
LEAST_TRUST = 0.02  # so that firing always raises the score
# A voter that hardly ever fires has had little chance to be borne out, and does little harm.
RARE_TRUST, RARE_RATE = 0.5, 0.002
FULL_TURNOUT = 0.01  # a voter that votes less often than this fades out
# The built-in detectors are alike on normal records and differ on anomalies, by design. Counting them
# as copies, or doubting the one that differs, ranked public streams worse than their plain mean.
TEAM_ORIGINALITY = 1 / 3


class Adaptive(Consensus):
    """A weighted mean of the evidence, in which an abstainer says what it usually says.

    Without feedback it cannot value a voter that alone sees its anomalies, nor tell distinct voters that
    agree on something harmless from good ones.
    """

    def __init__(self, team: Collection[str] = ()) -> None:
        super().__init__(team)
        self._shares: Floats = np.empty(0)

    def score(self, votes: Votes) -> Floats:
        known = self._agreement.names
        newcomer = 1 / max(len(votes.names), 1)
        shares = reseated(self._shares, known, votes.names, fill=newcomer)
        usual = reseated(self._agreement.usual_evidence, known, votes.names)
        return weighted_sums(votes.evidence, shares / shares.sum(), usual)

    def learn(self, votes: Votes) -> None:
        super().learn(votes)
        self._reweigh()

    def state(self) -> State:
        return {**super().state(), "adaptive": self._shares}

    def restore(self, state: State) -> None:
        super().restore(state)
        voters = len(self._agreement.names)
        self._shares = checks.array(
            {"adaptive": np.ones(voters) / voters} | state, "adaptive", np.float64, voters
        )

    def _weights(self) -> Floats:
        """How much each voter moves the score, so that one that never fires does not look valuable."""
        return self._shares * (self._agreement.spread + TINY)

    def _reweigh(self) -> None:
        trust, originality = _standing(self._agreement)
        team = np.array([name in self._team for name in self._agreement.names], dtype=np.bool_)
        trust[team], originality[team] = 1, TEAM_ORIGINALITY
        if team.any():  # it looks for what is rare, so a common rule agrees with it about normal records
            trust[~team] *= _rarity(self._agreement)[~team]
        # A voter that has stopped voting would only water the others down.
        present = (self._agreement.turnout / FULL_TURNOUT).clip(LEAST_TRUST, 1)
        weights = trust * originality * present
        if len(self._cases) and len(weights):
            weights = sharpened(weights, originality, self._agreement.usual_evidence, self._cases)
        self._shares = weights / weights.sum()


def _rarity(agreement: Agreement) -> Floats:
    return COMMON_RATE / np.maximum(agreement.firing_rate, COMMON_RATE)


def _standing(agreement: Agreement) -> tuple[Floats, Floats]:
    """How far the others bear each voter out, and one over the number of voters like it."""
    correlations, errors = agreement.correlations()
    likeness = ((correlations - DISTINCT) / (DUPLICATE - DISTINCT)).clip(0, 1)
    np.fill_diagonal(likeness, 1)
    originality = 1 / likeness.sum(axis=1)

    # Chance disagreement cancels chance agreement. Real disagreement, as of two rules that exclude each
    # other, counts no further.
    shown = np.maximum(beyond_chance(correlations, CHANCE * errors), -CHANCE * errors)
    copy_support = np.maximum(MOST_COPY_SUPPORT * _rarity(agreement), LEAST_COPY_SUPPORT)
    support = shown * (1 - (1 - copy_support) * likeness) * originality
    np.fill_diagonal(support, 0)

    trust = np.ones(len(support))
    for _ in range(ROUNDS):
        received = np.maximum((support * trust).sum(axis=1), 0) + GRANTED_SUPPORT
        trust = np.minimum(received / (FULL_TRUST * received.max(initial=TINY)), 1)
    doubt = LEAST_TRUST + RARE_TRUST * RARE_RATE / (RARE_RATE + agreement.firing_rate)
    return np.maximum(trust, doubt), originality
