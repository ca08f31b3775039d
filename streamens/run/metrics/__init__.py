"""Prometheus metrics and health checks, for the daemon and for a replay."""
