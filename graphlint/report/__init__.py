"""Renders results as text, JSON, CI annotations and drawings."""
