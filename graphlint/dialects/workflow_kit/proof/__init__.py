"""The proof of a task graph, and the search for runs."""
