"""`streamens replay`: the loop, with files for its results and its report."""
