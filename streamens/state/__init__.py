"""Stored state: named components with versions, in one envelope for files and Kafka."""
