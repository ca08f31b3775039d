"""From events to one list of operations: the label join, pending predictions and the history."""
