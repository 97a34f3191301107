"""Rules for AI Workflow Kit."""
