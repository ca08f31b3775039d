"""`streamens watch`: from Prometheus to a receiver in one process, with a page of its incidents."""
