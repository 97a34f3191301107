"""LangGraph `StateGraph` programs, in Python modules and Jupyter notebooks."""

from graphlint.model import Claim, File, Reading

from .detection import claim, get_compiled_graph
lazy from .graph import LangGraph
lazy from .model import GraphDefinition
lazy from .parser.program import parse_program
lazy from .parser.reflection import reflect_program

__all__ = ["claim", "read"]


def read(file: File, claim: Claim) -> Reading:
    compiled = get_compiled_graph(file)
    program = reflect_program(file, *compiled) if compiled else parse_program(file)
    built: dict[GraphDefinition, LangGraph] = {}
    graphs = [built.get(definition) or LangGraph(file, definition, program, built) for definition in program.graphs]
    return Reading(file, program, graphs)
