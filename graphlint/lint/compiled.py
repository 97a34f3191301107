"""Checking a LangGraph graph that a test has already compiled."""

import inspect
import os
from typing import Any

from graphlint.config.errors import UsageError
from graphlint.config.options import RunOptions
from graphlint.workspace.workspace import Workspace

from .api import LoadError
from .file_loader import FileLoader
from .workflow import Workflow


def from_langgraph(compiled_graph: Any, **keywords: Any) -> Workflow:
    """Return the workflow of `compiled_graph`, the result of `StateGraph.compile()`.

    The object gives the nodes and edges, and the source of each function gives its routes and counters. The project
    and its settings are those of the calling file. `keywords` are those of `load`.
    """
    if not hasattr(getattr(compiled_graph, "builder", None), "waiting_edges"):
        raise UsageError(f"expected the result of StateGraph.compile(); got {type(compiled_graph).__name__}")
    caller = inspect.stack(context=0)[1]
    path = os.path.abspath(caller.filename)
    if not os.path.isfile(path):
        raise UsageError(f"from_langgraph must be called from a source file; got {caller.filename}")
    workspace = Workspace([path], RunOptions.from_keywords(**{"jobs": 1, **keywords, "dialect": "langgraph"}))
    file = workspace.store.get_file(path)
    # The dialect reads this entry in place of the builder code of `file`.
    file.get_or_build(("compiled graph", file), lambda: (compiled_graph, caller.lineno))
    (workflow,) = FileLoader(workspace).load_workflows(file)
    if refusals := workflow.get_refusals():
        raise LoadError(refusals)
    return workflow
