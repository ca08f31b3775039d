"""How long labels take to come, and what a record's silence therefore says.

If both classes' labels come at the same speed, silence says nothing, and each label is learnt as it comes.
If only positives are reported, or they take far longer than the rest, a silent record is probably negative,
and more surely so the older it is. The field calls this delayed feedback (Chapelle, 2014).
"""

import math

import numpy as np

from streamens.compiled.kernel import bare
from streamens.keyed import Struct, struct
from streamens.stream.ledger import Ring, entry_at

# What silence says. While only a few positives have come, it is too soon to tell.
NOTHING_SAID, UNDECIDED, NEGATIVE = range(3)

BINS, BINS_A_DOUBLING = 160, 4  # of delays, in seconds or records. The first is for none at all
FEWEST_REPORTS = 8  # a stream of two even classes begins with so many positives once in 256
LONGEST_STREAK = 100  # of positives, after which the other classes' labels count as stopped
MEMORY = 512  # labels of a class, after which the older ones count half
# Positives are slower if this share of them took twice as long as all but a hundredth of the other labels.
SLOW_SHARE = 0.03
FEW_LABELLED = 0.25  # under a review budget, labels for fewer records than this are the reviews' verdicts
ALIKE = 0.3  # the Kolmogorov-Smirnov distance within which the two classes' delays are the same,
FEWEST_TO_COMPARE = 32  # given so many labels of each
RIPE, MATURE = 0.65, 0.9  # the shares of reports that have come when a record is learnt, and is judged
LEAST_EXPOSURE = 0.25  # of the records. The first report at a new age must not count for too much

DELAYS = struct(
    silence="i8",
    has_reviews="?",
    labels="i8",  # how many have come
    streak="i8",  # of positives, among those that came as events
    reported="i8",  # how many positives have, ever
    since="i8",  # the serial of the first record that `reports` are about
    final="f8",  # the age at which silence is final, if the user has said; else infinite
    usual="f8",  # the age by which the RIPE share of reports has come
    ripe="f8",  # the age at which a record is learnt, where silence is negative. It follows that
    mature="f8",  # the age by which nearly all labels have come
    recent=("f8", (2, BINS)),  # the delays of the other classes' labels, and of the positives
    counts=("f8", (2,)),  # their totals
    reports=("f8", (BINS,)),  # the positives' delays, since silence has said anything
    report_count="f8",
    overturned="i8",  # how many of those were about a record that had carried a negative label
    is_unfinished="?",  # whether that shows a history whose last labels were given before their reports came
    doubted="f8",  # the age up to which the models are yet to forget such a history
)


@bare
def observe(delays: Struct, delay: float, is_positive: bool, is_report: bool) -> bool:
    """Take a label's delay, and say whether a review is due."""
    place = (
        0
        if delay <= 0
        else min(1 + math.ceil(BINS_A_DOUBLING * math.log2(min(max(delay, 1.0), 1e30))), BINS - 1)
    )
    side = int(is_positive)
    delays.recent[side, place] += 1
    delays.counts[side] += 1
    if delays.counts[side] >= 2 * MEMORY:
        delays.counts[side] /= 2
        for each in range(BINS):
            delays.recent[side, each] /= 2
    if is_report and delays.silence != NOTHING_SAID:
        delays.reports[place] += 1
        delays.report_count += 1
    delays.labels += 1
    return bool(
        delays.counts[side] <= 64
        or 0 < delays.report_count <= 64
        or delays.labels % 32 == 0
        or (is_report and delays.reported % 4 == 0)
    )


@bare
def review(delays: Struct, ring: Ring, now: float, records: int, reads_silence: bool) -> None:
    """Decide what silence says, and at which ages. `reads_silence` is false if it can say nothing."""
    if reads_silence and delays.final == np.inf:
        aged = _records_by(ring, now - _nearly_all(delays), records)
        if delays.has_reviews and delays.labels < FEW_LABELLED * aged and delays.reported:
            silence = NEGATIVE if delays.reported >= FEWEST_REPORTS else delays.silence
        else:
            silence = _what_silence_says(delays)
        if silence == NOTHING_SAID != delays.silence:
            delays.report_count = delays.overturned = delays.is_unfinished = 0
            for each in range(BINS):
                delays.reports[each] = 0
        if silence == NEGATIVE and delays.silence == NOTHING_SAID:
            delays.since = -1  # the join finds the first record that is yet to be learnt
        delays.silence = silence
    if delays.silence == NOTHING_SAID:
        delays.mature = _nearly_all(delays)
    elif delays.report_count < FEWEST_REPORTS:
        delays.usual = delays.mature = delays.final
    else:
        is_found = not delays.is_unfinished and delays.overturned >= max(
            FEWEST_REPORTS, delays.report_count / 2
        )
        delays.is_unfinished |= is_found
        _find_ages(delays, ring, now, records)
        if is_found and delays.final == np.inf:
            delays.ripe, delays.doubted = delays.usual, delays.mature
    age(delays, 0.0)


@bare
def age(delays: Struct, elapsed: float) -> None:
    """The ripe age grows at half the clock's speed at most, so negatives never stop while reports go on."""
    delays.ripe = min(delays.ripe + elapsed / 2, delays.usual)


@bare
def _what_silence_says(delays: Struct) -> int:
    if delays.streak >= LONGEST_STREAK:
        delays.counts[0] = 0
        for each in range(BINS):
            delays.recent[0, each] = 0
    others, positives = delays.counts[0], delays.counts[1]
    if not others:
        has_gaps = delays.silence == UNDECIDED or delays.streak >= LONGEST_STREAK
        return NEGATIVE if has_gaps and positives >= FEWEST_REPORTS else int(delays.silence)
    slow = gap = distance = 0.0
    for each in range(_quantile(delays, 0, 0.99) + BINS_A_DOUBLING + 1, BINS):
        slow += delays.recent[1, each]
    if others >= FEWEST_REPORTS / 2 and slow >= max(FEWEST_REPORTS, SLOW_SHARE * positives):
        return NEGATIVE
    if delays.silence != NEGATIVE:
        return NOTHING_SAID
    for each in range(BINS):
        gap += delays.recent[0, each] / others - delays.recent[1, each] / positives
        distance = max(distance, abs(gap))
    is_alike = distance < ALIKE and slow < SLOW_SHARE * positives / 2
    return NOTHING_SAID if is_alike and min(others, positives) >= FEWEST_TO_COMPARE else NEGATIVE


@bare
def _find_ages(delays: Struct, ring: Ring, now: float, records: int) -> None:
    """A young stream has shown only its short delays. So a report counts against the records that have
    been old enough to get it, and not against all. An unfinished history shows its long delays at once.
    """
    everyone, total = max(records - delays.since, 1), 0.0
    first = 0 if delays.is_unfinished else delays.since
    for last_pass in (False, True):
        come = 0.0
        for each in range(BINS):
            if delays.reports[each]:
                exposed = min(_records_by(ring, now - _age_at(each), records) - first, everyone)
                if last_pass and come < RIPE * total:
                    delays.usual = min(_age_at(each), delays.final)
                if last_pass and come < MATURE * total:
                    delays.mature = min(_age_at(each), delays.final)
                come += delays.reports[each] / max(exposed, LEAST_EXPOSURE * everyone)
        total = come


@bare
def _records_by(ring: Ring, time: float, records: int) -> int:
    """How many had come by that time."""
    first, end = ring.ends[0], ring.ends[1]
    while first < end:
        middle = (first + end) >> 1
        first, end = (middle + 1, end) if entry_at(ring, middle)["time"] <= time else (first, middle)
    return int(entry_at(ring, first)["serial"]) if first < ring.ends[1] else records


@bare
def _nearly_all(delays: Struct) -> float:
    """An age by which nearly all of either class's recent labels had come."""
    return _age_at(max(_quantile(delays, 0, MATURE), _quantile(delays, 1, MATURE)) + 1)


@bare
def _quantile(delays: Struct, side: int, share: float) -> int:
    """The bin by which this share of a class's recent labels had come."""
    place, come = 0, delays.recent[side, 0]
    while come < share * delays.counts[side] and place < BINS - 1:
        place += 1
        come += delays.recent[side, place]
    return place


@bare
def _age_at(place: int) -> float:
    """The longest delay in a bin."""
    return float(2 ** ((place - 1) / BINS_A_DOUBLING)) if place else 0.0
