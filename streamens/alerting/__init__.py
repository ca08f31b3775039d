"""Incidents: runs of alerts, and keys that fall silent, as things that open, worsen and close."""
