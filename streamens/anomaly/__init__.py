"""Anomaly detection by consensus of simple detectors and rules."""
