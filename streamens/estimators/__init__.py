"""The classifier and the detector as river estimators."""
