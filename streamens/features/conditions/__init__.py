"""The small language of rules and window filters."""
