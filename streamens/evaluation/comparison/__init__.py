"""Several candidates over the same streams: who did best, and whether that is more than chance."""
