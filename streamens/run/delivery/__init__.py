"""Sending incident events to Alertmanager or a webhook, wherever they come from."""
