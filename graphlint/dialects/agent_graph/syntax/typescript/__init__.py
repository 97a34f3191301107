"""Static evaluation of TypeScript into the data form. Nothing is executed."""

from .finder import EvaluatedGraph, find_graphs

__all__ = ["EvaluatedGraph", "find_graphs"]
