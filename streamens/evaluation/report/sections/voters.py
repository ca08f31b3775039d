"""What the consensus made of each detector and rule."""

from streamens.evaluation.report.markup import Section, bar, legible, panel, rest, table
from streamens.evaluation.report.recording import Replayed
from streamens.evaluation.report.weights import weights_over_time
from streamens.evaluation.summary import Voter, worth_showing
from streamens.evaluation.wording import decimal, percent
from streamens.outcome import Status

MOST_VOTERS = 40
MOST_DUPLICATES = 3


def section(replayed: Replayed) -> Section | None:
    voters = worth_showing(replayed.summary.voters)
    if len(voters) < 2 or not (replayed.summary.anomaly and replayed.summary.anomaly.scored):
        return None
    heaviest = voters[0].weight or 1
    duplicated = any(each.duplicates for each in voters)
    header = ["detector or rule", "fires on", "weight", "near-duplicates"][: 3 + duplicated]
    rows = [
        [
            legible(each.name),
            percent(each.firing_rate),
            bar(each.weight / heaviest, decimal(each.weight)),
            _duplicates(each),
        ][: len(header)]
        for each in voters[:MOST_VOTERS]
    ]

    def weights(status: Status) -> dict[str, float]:
        found = {each.name: each.weight for each in status.voters}
        return {each.name: found[each.name] for each in voters if each.name in found}

    caption = f"At the end of the stream, under the {replayed.config.anomaly.consensus} consensus."
    return Section(
        "Detectors",
        [
            panel(
                "Weights", caption, table(header, rows, words=(0, 3)), rest(len(rows), len(voters), "voters")
            ),
            weights_over_time(replayed, weights, "Weights over time", "They sum to 1."),
        ],
    )


def _duplicates(voter: Voter) -> str:
    more = len(voter.duplicates) - MOST_DUPLICATES
    return ", ".join(map(legible, voter.duplicates[:MOST_DUPLICATES])) + (
        f" and {more} more" if more > 0 else ""
    )
