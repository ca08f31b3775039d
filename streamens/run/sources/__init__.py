"""Where batches come from: files, river's data sets and a Python caller's tables."""
