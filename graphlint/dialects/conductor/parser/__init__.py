"""Conversion of a workflow file to the records of `model`."""
