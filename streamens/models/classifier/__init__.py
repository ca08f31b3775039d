"""The default method: several quick experts, stacked with weights that are learnt online."""
