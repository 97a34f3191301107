"""Explanations and fixes for the findings of an Atomic graph."""
