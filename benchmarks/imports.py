"""`check` on a LangGraph graph, beside the import that a checker which runs the code must pay."""

import sys

from .measurement import ROOT, Command, build_graphlint_command, measure_commands, print_heading, print_row


def print_report(directory, dialects, seed):
    if "langgraph" not in dialects:
        return
    check, library_import = measure_commands(
        build_graphlint_command(ROOT / "corpus/examples/langgraph", "check", "publish_report.py"),
        Command([sys.executable, "-c", "import langgraph.graph"], directory),
        repeats=7,
    )
    print_heading("LangGraph", "graphlint", "`import langgraph.graph`", "Times faster", "Goal")
    speedup = f"{library_import.seconds / check.seconds:.1f}"
    print_row("`check` on one graph", check, library_import, speedup, "3 at least")
