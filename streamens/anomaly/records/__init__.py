"""The detectors of whole records, fitted together on a sample of the past."""
