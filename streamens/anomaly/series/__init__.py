"""The `series` detector: each number is watched through channels, each judged against its own past peaks."""
