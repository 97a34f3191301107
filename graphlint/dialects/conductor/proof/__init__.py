"""The verdict of a workflow, and what a caller needs to know about its sub-workflows."""
