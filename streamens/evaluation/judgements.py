"""What an outcome adds to the figures, and what it takes back."""

from collections.abc import Iterator

from streamens.outcome import Band, Judged, JudgedNumbers, Outcome


def judgements(outcome: Outcome) -> Iterator[tuple[Judged | JudgedNumbers, int]]:
    """Each with its sign: 1 for the new ones, and -1 for earlier ones whose labels have been replaced."""
    for judged, sign in ((outcome.judged, 1), (outcome.overturned, -1)):
        if judged is not None:
            yield judged, sign


def without_repeats(outcome: Outcome) -> Outcome:
    """Less the results of the records whose id had come before."""
    if (is_new := outcome.is_new) is None or is_new.all():
        return outcome
    return outcome._replace(
        table=outcome.table.filter(is_new),
        anomaly_truth=None if outcome.anomaly_truth is None else outcome.anomaly_truth[is_new],
        records=None if outcome.records is None else outcome.records.filter(is_new),
        bands={name: Band(*(each[is_new] for each in band)) for name, band in outcome.bands.items()},
        times=None if outcome.times is None else outcome.times[is_new],
        is_new=is_new[is_new],
    )
