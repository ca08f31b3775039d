"""When models are refitted: at fixed record counts, so that batch boundaries cannot matter."""

FIRST_FIT = 128
WARM_UP = 256  # the records between the first fit and this one only calibrate the alert threshold
LONGEST_BLOCK = 1000
BLOCKS_IN_HORIZON = 10


def next_block_end(count: int, horizon: int) -> int:
    """Where the block that starts after `count` records ends. The first ones double in length."""
    if count < WARM_UP:
        return FIRST_FIT if count < FIRST_FIT else WARM_UP
    return count + min(count, horizon // BLOCKS_IN_HORIZON, LONGEST_BLOCK)
