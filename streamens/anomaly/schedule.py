"""When things are learnt: at fixed record counts, so that batch boundaries cannot matter."""

FIRST_FIT = 128
WARM_UP = 256  # the records between the first fit and this one only calibrate the score
LONGEST_BLOCK = 1000
RECORDS_PER_KEY, LONGEST_KEYED_BLOCK = 32, 32_768
LONGEST_FIT = 10_000  # records scored by one bank; they are all held until the next is fitted


def next_block_end(count: int, horizon: int, settled: bool, keys: int = 1) -> int:
    """When the consensus or a calibration next learns, having done so after `count` records.

    Weights are `settled` if only the built-in detectors vote. They hardly move, so blocks can be longer.
    They are longer with many keys too, since each key costs a call in each block.
    """
    longest = min(horizon // 10, LONGEST_BLOCK) * (2 if settled and count >= horizon else 1)
    longest = max(longest, min(RECORDS_PER_KEY * keys, LONGEST_KEYED_BLOCK))
    return count + min(count, longest) if count >= WARM_UP else WARM_UP


def next_fit(count: int, horizon: int) -> int:
    """When the detectors are next fitted: often while the past is short, as each record still adds much."""
    return count + min(count // 2, horizon // 3, LONGEST_FIT) if count >= WARM_UP else WARM_UP


def longest_fault(horizon: int) -> int:
    """For how many records a lasting change is a fault. After that it is the new normal."""
    return horizon // 16
