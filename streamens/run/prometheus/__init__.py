"""Prometheus as a source: its API, what to ask of it, and the answers as rows."""
