"""The classifier, the regressor and the detector as river estimators."""
