"""Replays the history of a saved run. No fingerprint covers the history or the counters."""

from collections import Counter
from collections.abc import Iterator

from graphlint.model import Problem, Refused, find_reachable
from graphlint.source import Place, format_count, format_list, quote_value

from ..machine import KitMachine
from ..model.saved_run import RESTORE_HELP, SavedRun, get_failure_action
from ..model.task_graph import FAILURE_ACTIONS

_HISTORY_EVENTS = ("start", "record", "reset", "feedback", "question", "answer")


def check_history(run: SavedRun) -> Iterator[Problem]:
    """Yield the first event that the runner would have refused, or else each difference from the saved state."""
    if not run.is_valid or not run.matches_schema("history"):
        return
    events = run.root["history"]
    if run.is_graph_modified:
        # The history belongs to another graph, so only the start counts are comparable.
        start_counts = Counter(event["nodeId"].text for event in events if event["event"].value == "start")
        for node_id, saved in run.states.items():
            if problem := _check_attempts(node_id, saved, start_counts[node_id]):
                yield problem
        return
    replay = _HistoryReplay(run)
    for event in events:
        if problem := replay.apply_event(event):
            yield problem
            return
    if not run.premature_nodes:
        yield from replay.compare_states()


def _check_attempts(node_id: str, saved: Place, start_count: int) -> Problem | None:
    attempts = saved["attempts"]
    if not attempts.exists or attempts.value == start_count:
        return None
    message = (
        f"'attempts' of {quote_value(node_id)} does not match the history, "
        f"which has {format_count(start_count, 'start')}"
    )
    return Problem(attempts, message, f"write {start_count}, or {RESTORE_HELP}", node=node_id)


def _read_status(result: Place) -> str | None:
    """Return the status of `result` in the form of `KitMachine.get_status`."""
    return get_failure_action(result) if result["status"].value == "failed" else result["status"].text


def _format_status(status: str | None) -> str:
    return f"failed with {quote_value(status)}" if status in FAILURE_ACTIONS else str(status)


class _HistoryReplay:
    def __init__(self, run: SavedRun) -> None:
        self._run, self._dag = run, run.tasks.dag
        self._machine = KitMachine(self._dag, run.tasks.runner)
        self._state = self._machine.start
        self._revisions: Counter[str] = Counter()
        self._evidence_hashes: dict[str, object] = {}  # from each node's last record

    def apply_event(self, event: Place) -> Problem | None:
        kind, node_id = event["event"].text, event["nodeId"].text or ""
        if kind not in _HISTORY_EVENTS:
            return Problem(
                event["event"], f"unknown event; expected {format_list(_HISTORY_EVENTS, 'or')}", RESTORE_HELP
            )
        label = _read_status(event["result"]) if kind == "record" else kind
        if kind == "record" and label not in ("completed", *FAILURE_ACTIONS):
            return Problem(event["result"], "this record has no result of a completed or failed node", RESTORE_HELP)
        try:
            move = self._machine.move(self._state, node_id, "pass" if label == "completed" else label)
            self._state = self._machine.apply(self._state, move)
        except Refused as error:
            message = f"the runner would have refused this {kind} of {quote_value(node_id)}: {error}"
            return Problem(event["event"], message, RESTORE_HELP, node=node_id)
        if kind == "record":
            self._evidence_hashes[node_id] = event["result"]["evidenceHashes"].value
            return self._check_counts(node_id, event["result"])
        if kind in ("reset", "feedback"):
            return self._apply_reset(node_id, event)
        if kind in ("question", "answer"):
            self._revisions[node_id] += 1
        return None

    def _apply_reset(self, node_id: str, event: Place) -> Problem | None:
        dag = self._dag
        affected_ids = [dag.ids[node] for node in find_reachable([dag.indices[node_id]], dag.successors.__getitem__)]
        self._revisions.update(affected_ids)
        if {item.text for item in event["affected"]} == set(affected_ids):
            return None
        message = f"a {event['event'].text} of {quote_value(node_id)} affects {format_list(affected_ids)}"
        return Problem(event["affected"], message, RESTORE_HELP, node=node_id)

    def _check_counts(self, node_id: str, saved: Place) -> Problem | None:
        if problem := _check_attempts(node_id, saved, self._machine.counter(self._state, node_id)):
            return problem
        revision = self._revisions[node_id]
        if saved["revision"].exists and saved["revision"].value != revision:
            message = (
                f"the questions, answers and resets of {quote_value(node_id)} in the history give revision {revision}"
            )
            return Problem(saved["revision"], message, f"write {revision}, or {RESTORE_HELP}", node=node_id)
        return None

    def compare_states(self) -> Iterator[Problem]:
        run = self._run
        for node, node_id in enumerate(self._dag.ids):
            saved, status = run.states[node_id], self._machine.get_status(self._state, node)
            hashes = saved["evidenceHashes"]
            if _read_status(saved) != status:
                message = f"{quote_value(node_id)} is saved as {_format_status(_read_status(saved))}"
                message += f", but the history leaves it {_format_status(status)}"
                yield Problem(saved["status"], message, RESTORE_HELP, node=node_id)
            elif problem := self._check_counts(node_id, saved):
                yield problem
            elif hashes.exists and self._evidence_hashes.get(node_id) not in (None, hashes.value):
                message = f"'evidenceHashes' of {quote_value(node_id)} does not match its last record in the history"
                yield Problem(hashes.at_key(), message, RESTORE_HELP, node=node_id)
        question = self._state.schedule.question
        expected_id = None if question is None else self._dag.ids[question]
        is_comparable = run.question is None or run.matches_schema("question")
        if is_comparable and expected_id != run.root["question"]["nodeId"].text:
            expected = "no question" if expected_id is None else f"a question of {quote_value(expected_id)}"
            message = f"the history leaves {expected} open, which does not match 'question'"
            yield Problem((run.question or run.root["history"]).at_key(), message, RESTORE_HELP)
