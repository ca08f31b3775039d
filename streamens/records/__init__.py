"""From cells to arrays: field kinds, encoding and the label join."""
