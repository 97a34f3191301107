"""Recorded runs: reading them, replaying them on a graph's machine, and fitting an estimate's parameters to them."""
