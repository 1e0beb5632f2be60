"""Timings. Run `python -m benchmarks` in the checkout; docs/performance.md has the method."""
