"""Rules for Atomic Workflow graphs."""
