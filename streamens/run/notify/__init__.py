"""`streamens notify`: from the incidents topic to a receiver."""
