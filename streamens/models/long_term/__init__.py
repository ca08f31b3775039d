"""The long memory: what the default method adds for entities, free text and rare classes."""
