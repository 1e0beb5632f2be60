"""Plans of many runs: making them, and comparing their results."""
