"""Rules for Microsoft Conductor workflows."""
