"""How well a pipeline did: metrics, significance tests and the report."""
