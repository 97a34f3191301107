"""Guarded transition systems: the condition analysis that dialects with guards share. This package is private.

A dialect abstracts its guards with `abstraction.Abstraction`, lowers its graph to a `system.TransitionSystem`, and
reads the results from `queries.SystemAnalysis`.
"""
