"""The loops that feed a pipeline, and what they store and export."""
