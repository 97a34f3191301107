"""`graphlint render`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import graphlint
from graphlint.config.options import RunOptions
from graphlint.config.settings import SETTINGS_FILE_NAMES
from graphlint.lint.api import select_workflow
from graphlint.lint.checker import build_no_graph_error
from graphlint.lint.workflow import Workflow
from graphlint.workspace.atomic_write import write_atomically
from graphlint.workspace.workspace import Workspace
lazy from graphlint.report.html_page import render_page
lazy from graphlint.report.mermaid import render_mermaid

from .common import ReadingCommand, write_stdout


@click.command("render", cls=ReadingCommand)
@click.argument("path")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["mermaid", "html"]),
    help="[default: html for -o *.html, else mermaid]",
)
@click.option("--output", "-o", type=click.Path(dir_okay=False, path_type=Path), metavar="FILE", help="Write to FILE.")
@click.option("--name", metavar="GRAPH", help="Draw only the graph with this name.")
def render_graphs(path: str, output_format: str | None, output: Path | None, name: str | None, **options: Any) -> None:
    """Draw a graph with its loops, bounds, gates and findings."""
    workflows = graphlint.find_workflows(path, **options)
    if not workflows:
        raise build_no_graph_error([path])
    if output and output.is_file() and _is_input_file(output, workflows, options["plugins"]):
        raise graphlint.UsageError(f"{output}: will not overwrite an input file; choose another --output")
    if name is not None:
        workflows = [select_workflow(workflows, path, name)]
    if not any(workflow.nodes for workflow in workflows) and (refusals := workflows[0].get_refusals()):
        raise graphlint.LoadError(refusals)
    if output_format is None and output and output.suffix.lower() in (".html", ".htm"):
        output_format = "html"
    drawing = render_page(workflows) if output_format == "html" else render_mermaid(workflows)
    if output:
        write_atomically(output, drawing.encode())
    else:
        write_stdout(drawing)


def _is_input_file(output: Path, workflows: Sequence[Workflow], plugins: Sequence[str]) -> bool:
    """Return whether `output` is a settings file, a file of any dialect, or a file that `workflows` include."""
    files = {workflow.graph.file for workflow in workflows}
    read_paths = {path for file in files for path in (file.path, *file.followed)}
    if any(os.path.isfile(path) and output.samefile(path) for path in read_paths):
        return True
    target = output.resolve()
    if target.name in SETTINGS_FILE_NAMES:
        return True
    # `--dialect` and `--exclude` select what is drawn, and must not hide a graph here.
    workspace = Workspace([target], RunOptions.from_keywords(plugins=plugins))
    try:
        return workspace.store.get_file(str(target)).detection is not None
    except OSError as error:
        raise graphlint.UsageError(f"{output}: cannot read file: {error.strerror}") from None
