"""The HTML report. Only `recording` can be imported without matplotlib."""
