"""The languages embedded in an Atomic graph: flow edges, and the English of bounds, gates and conditions."""
