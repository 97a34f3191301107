"""Open Design plugin manifests, and the pipelines that they declare or inherit."""

from graphlint.model import Claim, File, Reading
from graphlint.source import read_json

from .detection import claim
lazy from .graph import Pipeline

__all__ = ["claim", "read"]


def read(file: File, claim: Claim) -> Reading:
    root = (file.document if file.suffix == ".json" else read_json(file.source)).root
    reading = Reading(file, root, [Pipeline(file, root)])
    reading.refuses_bom = True
    return reading
