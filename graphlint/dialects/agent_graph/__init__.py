"""AgentGraphs for `runGraph`: as data, as the runtime's graph files, and as TypeScript."""

from graphlint.model import Claim, File, Reading
from graphlint.source import SourceError

from .detection import TYPESCRIPT_SUFFIXES, detect_data_graph, find_typescript_signature, may_define_graph
lazy from .graph import AgentGraph
lazy from .syntax.typescript import EvaluatedGraph, find_graphs

__all__ = ["claim", "read"]


def claim(file: File) -> Claim | None:
    if file.suffix not in TYPESCRIPT_SUFFIXES:
        return detect_data_graph(file)
    if not may_define_graph(file):
        return None
    try:
        reason = "it defines an AgentGraph" if _evaluate_file(file) else None
    except SourceError:
        reason = find_typescript_signature(file.text)
    return Claim("typescript", reason) if reason else None


def read(file: File, claim: Claim) -> Reading:
    if claim.kind == "typescript":
        graphs = [
            AgentGraph(file, document.root, claim.kind, name, span, has_complete_options)
            for name, span, document, has_complete_options in _evaluate_file(file)
        ]
        return Reading(file, None, graphs)
    root = file.document.root
    name = root["graph"].text or file.path.stem.removesuffix(".graph")
    place = root["graph"] if root["graph"].exists else root["nodes"].at_key()
    reading = Reading(file, None, [AgentGraph(file, root, claim.kind, name, place)])
    reading.refuses_bom = claim.kind == "file" and file.suffix == ".json"
    return reading


def _evaluate_file(file: File) -> list[EvaluatedGraph]:
    """Only evaluation distinguishes a graph from a mention of one, so `claim` and `read` share the result."""
    return file.get_or_build((find_graphs, file), lambda: find_graphs(file))
