"""Healthy graphs of any size, one module for each dialect.

Each has `SHAPES`: a mapping from a shape's name to `function(nodes, seed) -> {relative path: text}`.
"""
