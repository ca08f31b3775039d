"""The window of members, each trained on one chunk and then frozen."""
