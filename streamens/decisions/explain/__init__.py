"""Why a record got its prediction. docs/fraud.md has the method."""
