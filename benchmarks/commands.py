"""The arguments and input files with which each command does real work on generated projects."""

import json

import graphlint

from .measurement import write_files

_RECORDED_RUN_COUNT = 10
_MAX_RECORDED_MOVES = 100_000


def write_inputs(directory, projects, changed_projects):
    """Write each command's input under `directory`, and return its command line, relative to `directory`, by title.

    A project is `{relative path: text}`. `audit` and `render` take one graph, which is the first project's; `audit`
    reads one recording for each project. `--fix` edits its input, so it can run once. A graph that the runtime
    refuses has only the commands that do not run it.
    """
    workflows = []
    for index, (files, changed_files) in enumerate(zip(projects, changed_projects, strict=True)):
        workflows.append(_load_main_graph(write_files(directory / f"old/p{index}", files)))
        write_files(directory / f"new/p{index}", changed_files)
        write_files(directory / f"fix/p{index}", {name: _misorder_keys(text) for name, text in files.items()})
    graph_path = str(workflows[0].graph.file.path)
    command_lines = {"`check`": ["graphlint", "check", "old"], "`--fix`": ["graphlint", "check", "--fix", "fix"]}
    if workflows[0].runnable:
        for index, (files, workflow) in enumerate(zip(projects, workflows, strict=True)):
            settings = files.get("graphlint.toml", "") + _format_policy(workflow)
            write_files(directory / f"policy/p{index}", files | {"graphlint.toml": settings})
            write_files(directory / "runs", {f"{index}.jsonl": _format_recording(workflows[0], index)})
        command_lines |= {
            "with a policy": ["graphlint", "check", "policy"],
            "`simulate`": ["graphlint", "simulate", "old"],
            "`estimate`": ["graphlint", "estimate", "old"],
            "`audit`": ["graphlint", "audit", graph_path, "runs"],
        }
    return command_lines | {
        "`render`": ["graphlint", "render", graph_path, "--format", "html"],
        "`compare`": ["graphlint", "compare", "old", "new"],
        "pytest": ["pytest", "--graphlint", "-q", "-p", "no:cacheprovider", "old"],
    }


def _load_main_graph(directory):
    """Return the graph with the most nodes, or of those the first by path."""
    return max(graphlint.find_workflows(directory), key=lambda workflow: len(workflow.nodes))


def _misorder_keys(text):
    """Give `--fix` an edit to make in Atomic, the one format that orders its keys."""
    if not text.startswith("name: loops"):
        return text
    head, key, tail = text.rpartition("phases:\n")
    return key + tail + head


def _list_default_moves(workflow):
    """Return the run that always takes the first move."""
    machine, moves = workflow.machine, []
    state = machine.start
    while machine.outcome(state) is None and len(moves) < _MAX_RECORDED_MOVES:
        moves.append(machine.moves(state)[0])
        state = machine.apply(state, moves[-1])
    return moves


def _format_policy(workflow):
    """The last node of the default run executes only after its first node."""
    steps = [move for move in _list_default_moves(workflow) if move.cost]
    nodes = [node for move in steps for node in move.members or [move.node]]
    path = workflow.graph.file.path.name
    return f'[[policies]]\nname = "order"\npaths = ["**/{path}"]\nevent = "{nodes[-1]}"\nonly-after = ["{nodes[0]}"]\n'


def _format_recording(workflow, file_index):
    """Return copies of the default run in the neutral form."""
    records = []
    for move in _list_default_moves(workflow):
        records += [{"node": member} for member in move.members] or [{"node": move.node, "move": move.label or "-"}]
    runs = (f"{file_index}-{index}" for index in range(_RECORDED_RUN_COUNT))
    return "".join(json.dumps({"run": run, **record}) + "\n" for run in runs for record in records)
