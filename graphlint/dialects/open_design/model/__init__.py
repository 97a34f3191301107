"""Typed records of a pipeline, with their places in the manifest, and the names that the daemon knows."""

from ..syntax.signals import (
    CONFIRMED,
    DEFAULT_VALUES,
    ITERATIONS,
    MAX_SCORE,
    MIN_SCORE,
    PROTOTYPE_NAMES,
    SCORE,
    SIGNALS,
)
from ..syntax.until import Clause, Comparison, Until
from .catalog import ADDED_ATOMS, ATOMS, COMPONENT_CAPABILITY, CRITIC, EDITING_ATOMS, EMITTED_SIGNALS, REMOVED_ATOMS
from .passes import PassBounds
from .stages import Origin, Stage, StageSpec, Surface

__all__ = [
    "ADDED_ATOMS",
    "ATOMS",
    "COMPONENT_CAPABILITY",
    "CONFIRMED",
    "CRITIC",
    "DEFAULT_VALUES",
    "EDITING_ATOMS",
    "EMITTED_SIGNALS",
    "ITERATIONS",
    "MAX_SCORE",
    "MIN_SCORE",
    "PROTOTYPE_NAMES",
    "REMOVED_ATOMS",
    "SCORE",
    "SIGNALS",
    "Clause",
    "Comparison",
    "Origin",
    "PassBounds",
    "Stage",
    "StageSpec",
    "Surface",
    "Until",
]
