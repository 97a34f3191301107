"""What a run costs on average, at given percentiles and at worst."""

from .model import BoundEffect, Estimate, Figures, NodeCost, ParameterError, Parameters
from .sensitivity import estimate_program
from .worst_case import WorstCase, compute_max_costs

__all__ = [
    "BoundEffect",
    "Estimate",
    "Figures",
    "NodeCost",
    "ParameterError",
    "Parameters",
    "WorstCase",
    "compute_max_costs",
    "estimate_program",
]
