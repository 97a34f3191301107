"""Runs of a `Machine`: manual, replayed from a trace, or random."""
