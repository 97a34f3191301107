"""Rules for LangGraph programs."""
