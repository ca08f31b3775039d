"""`streamens notify`: from the incidents topic to Alertmanager or a webhook."""
