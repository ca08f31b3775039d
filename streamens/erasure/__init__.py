"""Erasing one person's data from a snapshot. Like a migration, this reads what other components store.

An engine that erases starts again from the changed snapshot, so nothing derived from the data outlives it.
"""
