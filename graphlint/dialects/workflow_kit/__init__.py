"""AI Workflow Kit: plans, saved runs, role assignments, verification profiles, Stories and Tasks."""

from graphlint.model import Claim, File, Reading

from .detection import claim
lazy from .graph import KitGraph
lazy from .parser import parse_file

__all__ = ["claim", "read"]


def read(file: File, claim: Claim) -> Reading:
    reading = Reading(file)
    reading.facts = facts = parse_file(reading, claim.kind)
    if facts.tasks:
        reading.graphs.append(KitGraph(file, facts.tasks, facts.run))
    return reading
