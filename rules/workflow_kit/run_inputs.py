"""The files that a saved run is bound to. Once the run is closed, a change to them is a note."""

import os
from collections.abc import Iterator

from graphlint import Problem, rule
from graphlint.dialects.workflow_kit.model import PROFILE_PATH, Facts, SavedRun, compute_fingerprint, compute_sha256
from graphlint.model import FileAccessError, Level, find_reachable
from graphlint.source import MAX_FILE_BYTES, Place, SourceError, quote_value, read_json

_NEW_RUN_HELP = "undo the change, or start a new run"


def _build_problem(run: SavedRun, place: Place, change: str, help: str, level: Level = "error") -> Problem:
    if run.is_closed:
        return Problem(place, f"{change}; the run is over", "nothing is needed, unless it is to be reopened", "note")
    return Problem(place, f"{change}, so the runner refuses to continue", help, level)


@rule("changed-input", "error", dialect="workflow-kit", kinds=["run"])
def check_changed_input(facts: Facts) -> Iterator[Problem]:
    """The Story, assignment, approval or verification profile of a run has changed since the run began.

    The runner then refuses every command. A Story's `Status:` and gate lines may change freely. For a run that
    is over, this is a note.
    """
    run, binding = facts.saved_run, facts.binding
    saved_hash = run.root["story"]["fingerprint"]
    if binding and binding.file and not binding.error and saved_hash.text:
        story = binding.story
        hashes = story.fingerprints if story else [compute_sha256(binding.file.raw.decode(errors="replace"))]
        if saved_hash.text not in hashes:
            change = f"{quote_value(binding.name)} has changed since the run began"
            if story and run.root["version"].value == 3 and story.find_headers("Lane"):
                # Which lines version 5.4 leaves out of such a Story's fingerprint is not fully known.
                message = f"{quote_value(binding.name)} may have changed since the run began"
                yield Problem(saved_hash, message, "run the kit's 'status' command to confirm", "note")
            else:
                yield _build_problem(run, saved_hash, change, _NEW_RUN_HELP)
    inputs = [(run.root[key]["file"].text, run.root[key]["hash"]) for key in ("approval", "designApproval")]
    inputs.append((PROFILE_PATH, run.root["verification"]["fingerprint"]))
    inputs.append((run.root["assignment"]["file"].text, run.root["assignment"]["fingerprint"]))
    for path, saved_hash in inputs:
        if path and saved_hash.text and (change := _describe_json_change(run, path, saved_hash.text)):
            yield _build_problem(run, saved_hash, f"{quote_value(path)} {change}", _NEW_RUN_HELP)


def _describe_json_change(run: SavedRun, path: str, saved_hash: str) -> str:
    try:
        value = read_json(run.project.open_file(path).source).data
    except FileAccessError as error:
        return "" if error.excluded else str(error)
    except SourceError:
        return "is no longer JSON"
    return "" if compute_fingerprint(value) == saved_hash else "has changed since the run began"


@rule("changed-evidence", "error", dialect="workflow-kit", kinds=["run"])
def check_changed_evidence(facts: Facts) -> Iterator[Problem]:
    """A file that was given as evidence has changed or is missing.

    That blocks every command but a reset which erases all the results that cite such files. The evidence of an
    answer or of feedback outlives any reset. Give each attempt a new evidence file, and do not cite source files
    or a shared log, which later work edits. For a run that is over, this is a note. A file that is too large to
    hash gets a warning.
    """
    run = facts.saved_run
    if not run.is_valid:
        return
    citations: list[tuple[str | None, Place, Place]] = [
        (None, event["evidence"], event["evidenceHashes"])
        for event in run.root["history"]
        if event["event"].text in ("answer", "feedback")
    ]
    for node_id in run.list_nodes("completed", "failed"):
        citations.append((node_id, run.states[node_id]["output"]["evidence"], run.states[node_id]["evidenceHashes"]))
    changes: dict[str, tuple[Place, str]] = {}
    affected: set[str | None] = set()
    oversized: dict[str, Place] = {}
    for citing_id, paths, hashes in citations:
        for path in paths.list_strings():
            description = _describe_evidence_change(run, path.value, hashes[path.value].text)
            if description is None:
                oversized.setdefault(path.value, path)
            elif description:
                changes.setdefault(path.value, (path, description))
                affected.add(citing_id)
    for name, path in oversized.items():
        message = (
            f"the evidence {quote_value(name)} was not checked: it exceeds the limit of {MAX_FILE_BYTES >> 20} MiB"
        )
        level: Level = "note" if run.is_closed else "warning"
        yield Problem(path, message, "exclude the file, or cite a smaller one", level, node=name)
    reset_id = _find_clearing_reset(run, affected) if changes else None
    help = (
        f"restore the file, or reset {quote_value(reset_id)}" if reset_id else "restore the file: no reset clears this"
    )
    for path, change in changes.values():
        yield _build_problem(run, path, f"the evidence {quote_value(path.value)} {change}", help)._replace(
            node=path.value
        )


def _describe_evidence_change(run: SavedRun, path: str, saved_hash: str | None) -> str | None:
    """Return how the file differs from the hash `saved_hash`: "" if it does not, and None if it is too large."""
    try:
        file = run.project.open_file(path)
    except FileAccessError as error:
        return "" if error.excluded else str(error)
    if file.oversized:
        return None
    is_unchanged = file.get_or_build((__name__, file.path), lambda: compute_sha256(file.raw)) == saved_hash
    return "" if is_unchanged else "has changed since it was recorded"


def _find_clearing_reset(run: SavedRun, affected: set[str | None]) -> str | None:
    """Return the last node whose reset is allowed and erases each result in `affected`, where None is a message."""
    dag = run.tasks.dag
    if None in affected or run.question:
        return None
    bits = {dag.indices[node_id]: 1 << index for index, node_id in enumerate(filter(None, affected))}
    running = [dag.indices[node_id] for node_id in run.list_nodes("running")]
    blocked_nodes = find_reachable(
        [predecessor for node in running for predecessor in dag.predecessors[node]], dag.predecessors.__getitem__
    )
    erased = [0] * len(dag.ids)
    for node in reversed(dag.order):
        erased[node] = bits.get(node, 0)
        for successor in dag.successors[node]:
            erased[node] |= erased[successor]
        if erased[node].bit_count() == len(bits) and node not in run.unresettable_nodes and node not in blocked_nodes:
            return dag.ids[node]
    return None


@rule("locked-run", "warning", dialect="workflow-kit", kinds=["run"])
def check_locked_run(facts: Facts) -> Iterator[Problem]:
    """A run has a `.lock` file, so the runner refuses every command that writes.

    It exists only while a command runs, unless that command crashed. For a run that is over, this is a note.
    """
    lock = facts.file.path.with_name(f"{facts.file.path.name}.lock")
    if os.path.lexists(lock):
        help = "if no command is running, remove the lock"
        yield _build_problem(facts.saved_run, facts.root["runId"], f"{quote_value(lock.name)} exists", help, "warning")
