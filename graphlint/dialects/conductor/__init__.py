"""Microsoft Conductor workflows."""

from graphlint.model import Claim, File, Reading

from .detection import detect_workflow as claim
lazy from .graph import ConductorGraph

__all__ = ["claim", "read"]


def read(file: File, claim: Claim) -> Reading:
    graph = ConductorGraph(file)
    return Reading(file, graph.document, [graph])
