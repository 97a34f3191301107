"""Rules for GraphPlan workflows."""
