"""From cells to the feature matrix: field kinds, encoding, conditions and windows."""
