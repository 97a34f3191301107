"""Timings, each beside its baseline. Run `python -m benchmarks`."""
