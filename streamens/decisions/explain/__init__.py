"""Why a record got its prediction. docs/explanations.md has the method."""
