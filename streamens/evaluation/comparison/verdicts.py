"""What the tests found, in plain sentences."""

from collections.abc import Sequence

from streamens.evaluation.comparison.measures import MEASURES, Measure
from streamens.evaluation.comparison.results import AcrossStreams, Pair, Standing, StreamResult
from streamens.evaluation.significance import LEVEL
from streamens.evaluation.wording import counted, listed, p_value

FEWEST_FOR_WILCOXON = 6  # five wins out of five happen by chance one time in sixteen


def on_stream(
    candidates: Sequence[Standing], pairs: Sequence[Pair], deciding: str, records: int, shortest: int
) -> str:
    """`candidates` are best first."""
    measure, leader = MEASURES[deciding], candidates[0]
    if any(each.scores[deciding] is None for each in candidates):
        return f"Nothing can be compared: too few records have a truth and a result to give {measure.title}."
    score = measure.show(leader.scores[deciding])
    tied = [each.name for each in candidates if each.scores[deciding] == leader.scores[deciding]]
    lead = f"{listed(tied)} {'has' if len(tied) == 1 else 'share'} the best {measure.title}, {score}."
    if not pairs:
        return (
            f"{lead} With {counted(records, 'judged record')} the stream is too short for a bootstrap, which "
            f"needs two chunks ({shortest:,} records), so whether any difference is real cannot be said."
        )
    own = [pair for pair in pairs if pair.ahead == leader.name and pair.behind not in tied]
    if len(pairs) == 1 and own:
        pair = own[0]
        return (
            f"{lead} Its lead of {measure.show_gap(pair.difference)} over {pair.behind} "
            f"{'is real' if pair.significant else 'could be chance'} (block bootstrap, {_p(pair.p_value)})."
        )
    findings = _findings({pair.behind: (pair.p_value, pair.significant) for pair in own})
    if not findings:
        return f"{lead} There is no difference to test."
    return f"{lead} {'Its' if len(tied) == 1 else 'The'} lead {findings}, by a block bootstrap."


def overall(streams: Sequence[StreamResult], across: AcrossStreams | None, measure: Measure) -> str:
    if across is None:
        if len(streams) > 1:
            return f"Fewer than two streams give {measure.title}: too few for a test across streams."
        test = "Wilcoxon" if len(streams[0].candidates) == 2 else "Friedman"
        return f"{streams[0].verdict} One stream is too few for a {test} test across streams."
    leader, *others = across.candidates
    setting = f"Over {across.streams} streams"
    if across.test == "wilcoxon":
        evidence = f"{others[0].name} in {measure.title} (Wilcoxon signed ranks, {_p(across.p_value)})."
        if across.significant:
            return f"{setting}, the difference is real: {leader.name} beats {evidence}"
        hint = f" This test needs at least {FEWEST_FOR_WILCOXON} streams to find a difference."
        return (
            f"{setting}, the difference could be chance: {leader.name} cannot be told from {evidence}"
            f"{hint if across.streams < FEWEST_FOR_WILCOXON else ''}"
        )
    evidence = f"(Friedman, {_p(across.p_value)})"
    if not across.significant:
        return f"{setting}, the differences in {measure.title} could be chance {evidence}."
    findings = _findings({each.name: (each.p_value or 0, each.significant) for each in others})
    return (
        f"{setting}, the candidates really differ in {measure.title} {evidence}. {leader.name} has the best "
        f"mean rank, {leader.mean_rank:.2f}. Its lead {findings}, by Holm's test."
    )


def _findings(tests: dict[str, tuple[float, bool]]) -> str:
    """From each other candidate's p-value and verdict: "over a is real (...), and over b could be..."."""
    clauses = []
    for significant, finding in ((True, "is real"), (False, "could be chance")):
        if group := {name: p for name, (p, counts) in tests.items() if counts == significant}:
            evidence = _p(*group.values()) if len(group) == 1 else f"p {'<' if significant else '>'} {LEVEL}"
            others = "each of the rest" if 2 < len(group) == len(tests) else listed(list(group))
            clauses.append(f"over {others} {finding} ({evidence})")
    return ", and ".join(clauses)


def _p(p: float) -> str:
    return p_value(p, named=True)
