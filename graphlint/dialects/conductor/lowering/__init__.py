"""Conversion of the records of `model` to a transition system. `blocks.LoweredWorkflow` is the entry point."""
