"""Finding a few rules that describe one class, in the language of the configuration."""
