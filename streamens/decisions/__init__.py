"""The prediction stage: drives a model, and turns what it gives into output fields."""
