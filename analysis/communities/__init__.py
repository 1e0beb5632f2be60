"""Community assembly graphs: what lexicase can reach, and where it gets stuck."""
