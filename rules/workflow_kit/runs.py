"""Whether the parts of a saved run are consistent, and whether it can make progress."""

from collections.abc import Iterator
from itertools import pairwise

from graphlint import File, Problem, Related, rule
from graphlint.dialects.workflow_kit.model import (
    APPENDED_IDS,
    NODE_KEYS,
    RESTORE_HELP,
    REVIEW_ID,
    ROLE_CHAINS,
    VERIFY_ID,
    Facts,
    SavedRun,
    compute_fingerprint,
)
from graphlint.model import find_reachable
from graphlint.source import Place, format_list, quote_value
lazy from graphlint.dialects.workflow_kit.diagnostics import check_history


@rule("run-fingerprint", "error", dialect="workflow-kit", kinds=["run"], refuses=True)
def check_run_fingerprint(facts: Facts) -> Iterator[Problem]:
    """The graph or the assignment in a saved run has been edited.

    The runner stores a hash of each, and refuses a run in which one differs. A changed plan needs a new run.
    """
    run = facts.saved_run
    state, assignment = run.root["state"], run.root["assignment"]
    if run.is_graph_valid and state["graphId"].text not in (None, run.tasks.name):
        yield Problem(
            state["graphId"], f"'graphId' does not match the graph's id {quote_value(run.tasks.name)}", RESTORE_HELP
        )
    elif run.is_graph_valid and state["fingerprint"].text and run.is_graph_modified:
        related = [Related(run.root["graph"].at_key(), "the graph")]
        message = "the graph no longer matches its fingerprint: it was edited, or its keys were reordered"
        yield Problem(state["fingerprint"], message, RESTORE_HELP, related=related)
    if run.is_role and run.matches_schema("assignment"):
        if assignment["fingerprint"].value != compute_fingerprint(run.assignment.value):
            yield Problem(assignment["fingerprint"], "the assignment no longer matches its fingerprint", RESTORE_HELP)
        elif run.matches_schema("story") and run.root["story"]["path"].value != run.assignment["source"].value:
            yield Problem(run.root["story"]["path"], "this is not the source that the assignment names", RESTORE_HELP)


@rule("run-graph", "error", dialect="workflow-kit", kinds=["run"], refuses=True)
def check_run_graph(facts: Facts) -> Iterator[Problem]:
    """The graph of a saved run is not one that the runner would have made.

    In a delivery run every node leads to `workflow-review` and `workflow-verify`, and a role run has its
    role's own graph. The runner does not notice a node that lacks a plan's fields: that is a warning.
    """
    run = facts.saved_run
    if not run.is_graph_valid or run.is_graph_modified:
        return
    if run.is_role:
        yield from _check_role_graph(run)
        return
    yield from _check_delivery_graph(run)
    for node_id, _, node in run.tasks.written_nodes.values():
        if missing := [key for key in NODE_KEYS if not node[key].value]:
            message = (
                f"{quote_value(node_id)} has no {format_list(missing, 'or')}, so the runner did not make this graph"
            )
            yield Problem(node["id"], message, RESTORE_HELP, "warning", refused=False)


def _check_delivery_graph(run: SavedRun) -> Iterator[Problem]:
    dag, graph = run.tasks.dag, run.root["graph"]
    if missing := [node_id for node_id in APPENDED_IDS if node_id not in dag.indices]:
        yield Problem(graph["nodes"].at_key(), f"this delivery run has no {format_list(missing, 'or')}", RESTORE_HELP)
    elif dag.indices[REVIEW_ID] not in dag.predecessors[dag.indices[VERIFY_ID]]:
        yield Problem(graph["edges"].at_key(), f"there is no edge from '{REVIEW_ID}' to '{VERIFY_ID}'", RESTORE_HELP)
    else:
        for node_id, successors in zip(dag.ids, dag.successors, strict=True):
            if not successors and node_id != VERIFY_ID:
                yield Problem(
                    run.tasks.get_id_place(node_id),
                    f"{quote_value(node_id)} does not lead to '{VERIFY_ID}'",
                    RESTORE_HELP,
                )


def _check_role_graph(run: SavedRun) -> Iterator[Problem]:
    saved_fingerprint = run.root["assignment"]["fingerprint"].value
    if not run.matches_schema("assignment") or saved_fingerprint != compute_fingerprint(run.assignment.value):
        return
    tasks, role, scope = run.tasks, run.assignment["role"].value, run.assignment["scope"].value
    nodes = [(node.id, node.access, node.place["covers"].value) for node in tasks.written_nodes.values()]
    edges = [(edge.source, edge.target) for edge in tasks.edges]
    expected_nodes = [(node_id, access, scope) for node_id, access in ROLE_CHAINS[role].items()]
    if (tasks.name, nodes, edges) != (f"role-{role}", expected_nodes, list(pairwise(ROLE_CHAINS[role]))):
        message = f"this is not the graph of the assigned role {quote_value(role)}"
        yield Problem(run.root["graph"].at_key(), message, RESTORE_HELP)


@rule("run-state", "error", dialect="workflow-kit", kinds=["run"], refuses=True)
def check_run_state(facts: Facts) -> Iterator[Problem]:
    """The state of a saved run contradicts its graph, so the runner refuses it.

    Each node has one entry. A node runs or passes only after its dependencies, its result has a summary and
    evidence, and an open question belongs to a running node. A developer's last result gives
    `producedRevision`, and a reviewer's gives `verdict` and the assigned `reviewedRevision`.
    """
    run = facts.saved_run
    if not run.is_graph_valid or run.is_graph_modified or not run.matches_schema("state"):
        return
    if missing := [node_id for node_id in run.tasks.written_nodes if node_id not in run.states]:
        yield Problem(
            run.root["state"]["nodes"].at_key(), f"there is no state for {format_list(missing)}", RESTORE_HELP
        )
    for node_id, state in run.states.items():
        if node_id not in run.tasks.written_nodes and not missing:
            yield Problem(state.at_key(), f"state of unknown node {quote_value(node_id)}", RESTORE_HELP)
    if not run.is_valid:
        return
    for node_id, dependencies in run.premature_nodes.items():
        message = (
            f"{quote_value(node_id)} is {run.get_status(node_id)}, though {format_list(dependencies)} did not pass"
        )
        yield Problem(run.states[node_id]["status"], message, RESTORE_HELP, node=node_id)
    for node_id in run.list_nodes("completed", "failed"):
        if missing := _list_missing_outputs(run, node_id):
            yield Problem(
                run.states[node_id]["output"].at_key(),
                f"the result of {quote_value(node_id)} lacks {missing[0]}",
                RESTORE_HELP,
            )
    if (question := run.question) and run.matches_schema("question", "runId", "story"):
        asking_id = question["nodeId"].value
        if asking_id not in run.list_nodes("running"):
            yield Problem(
                question["nodeId"], f"{quote_value(asking_id)} has an open question, and is not running", RESTORE_HELP
            )
        elif question["token"].value != run.compute_token(asking_id):
            yield Problem(question["token"], f"this is not the token of {quote_value(asking_id)}", RESTORE_HELP)


def _list_missing_outputs(run: SavedRun, node_id: str) -> list[str]:
    output = run.states[node_id]["output"]
    outputs: dict[str, object] = {
        "a summary": (output["summary"].text or "").strip(),
        "evidence": output["evidence"].list_strings(),
    }
    if run.is_role and run.get_status(node_id) == "completed" and node_id == run.tasks.dag.ids[-1]:
        if run.assignment["role"].value == "developer":
            outputs["'producedRevision'"] = (output["producedRevision"].text or "").strip()
        elif run.assignment["role"].value == "reviewer":
            outputs["the verdict 'pass' or 'needs_changes'"] = output["verdict"].text in ("pass", "needs_changes")
            target = run.assignment["targetRevision"].value
            outputs[f"the 'reviewedRevision' {quote_value(target)}"] = output["reviewedRevision"].value == target
    return [description for description, value in outputs.items() if not value]


@rule("run-history", "error", dialect="workflow-kit", kinds=["run"])
def check_run_history(facts: Facts) -> Iterator[Problem]:
    """The history of a saved run does not replay, or does not lead to the saved state.

    The runner checks neither, so lowering `attempts` by hand allows more than three. In an unmodified file each
    event was allowed when it happened, `attempts` counts a node's starts, and `revision` counts its questions,
    answers and resets. The replay stops at the first event that the runner would have refused.
    """
    return check_history(facts.saved_run)


@rule("futile-fix", "note", dialect="workflow-kit", kinds=["run"])
def check_futile_fix(facts: Facts) -> Iterator[Problem]:
    """A check asks for a fix, and no writer before it can be reset any more.

    The runner still says `fix`, but only the check can run again, on unchanged work.
    """
    run = facts.saved_run
    if not run.is_valid or run.is_closed:
        return
    dag, unresettable = run.tasks.dag, run.unresettable_nodes
    writers = [node for node, is_reader in enumerate(dag.is_reader) if not is_reader]
    fixable_nodes = find_reachable([node for node in writers if node not in unresettable], dag.successors.__getitem__)
    checking_nodes = find_reachable(writers, dag.successors.__getitem__)
    for node_id in run.list_nodes("failed"):
        if dag.indices[node_id] in checking_nodes and dag.indices[node_id] not in fixable_nodes:
            message = (
                f"{quote_value(node_id)} asks for a fix, but the writers before it have no attempts left to be reset"
            )
            yield Problem(
                run.states[node_id]["status"], message, "decide whether to continue in a new run", node=node_id
            )


@rule("last-attempt", "note", dialect="workflow-kit", kinds=["run"])
def check_last_attempt(facts: Facts) -> Iterator[Problem]:
    """A node is running its third attempt, so the run waits indefinitely if that worker is lost.

    It cannot be reset, nothing times out, and `status` does not show the token of a running node. The finding
    gives that token.
    """
    run = facts.saved_run
    if not run.is_valid or run.is_closed:
        return
    for node_id in run.list_nodes("running"):
        if run.is_exhausted(node_id):
            message = f"{quote_value(node_id)} is running its last attempt, and cannot be reset if the worker is lost"
            help = f"if it is, record a result with the token {run.compute_token(node_id)}"
            yield Problem(run.states[node_id]["attempts"], message, help, node=node_id)


@rule("repeated-run", "note", dialect="workflow-kit", kinds=["run"])
def check_repeated_run(file: File) -> Iterator[Problem]:
    """An earlier run in the same directory has the same Story.

    A new run file resets every count, so the limit of three attempts does not hold across them. Role
    runs count as the same only with the same role and task.
    """
    runs = file.get_or_build((__name__, file.path.parent), lambda: _group_runs_by_work(file))
    first, *others = runs.get(_get_work_key(file.document.root), [file])
    if first is not file and others:
        message = f"{len(others) + 1:,} runs in this directory have this Story, and each has fresh attempts"
        related = [Related(first.document.root["story"]["fingerprint"], "the first of them")]
        help = "make sure that a person decided to continue"
        yield Problem(file.document.root["story"]["fingerprint"], message, help, related=related)


def _get_work_key(root: Place) -> tuple[str | None, ...]:
    assignment = root["assignment"]["value"]
    return root["story"]["fingerprint"].text, assignment["role"].text, assignment["taskId"].text


def _group_runs_by_work(file: File) -> dict[tuple[str | None, ...], list[File]]:
    runs = [
        run_file
        for run_file in file.list_neighbors(file.path.parent)
        if b'"graphId"' in run_file.raw and not run_file.has_syntax_error
    ]
    groups: dict[tuple[str | None, ...], list[File]] = {}
    # A run with no history yet is the latest.
    for run_file in sorted(runs, key=lambda run: (run.document.root["history"][0]["at"].text or "~", run.path)):
        if (work_key := _get_work_key(run_file.document.root))[0]:
            groups.setdefault(work_key, []).append(run_file)
    return groups
