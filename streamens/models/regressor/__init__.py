"""The default regressor: experts that learn from each label, and a blend of them."""
