"""GraphPlan workflows of agent-utilities: SKILL.md, plan JSON, catalogs and BPMN."""

from graphlint.model import Claim, File, Reading

from .detection import claim
lazy from .graph import read_graphs

__all__ = ["claim", "read"]


def read(file: File, claim: Claim) -> Reading:
    return read_graphs(file, claim.kind) if claim.holds_graph else Reading(file)
