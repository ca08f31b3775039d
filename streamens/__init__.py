"""Classify records and find anomalies in a drifting stream."""
