"""Moving whole pipelines into a group's state topic, and out of it."""
