"""Beginning from the models of other streams."""
