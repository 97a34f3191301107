"""Rules for AgentGraphs, in any of their forms."""
