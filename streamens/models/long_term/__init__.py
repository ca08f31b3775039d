"""The long-term experts: what the default model adds for entities, free text and rare classes."""
