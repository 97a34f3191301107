"""The closed-form proof.

Only a start is a step, each start increments a count that never decreases, and a reset is refused at the limit. So
no run exceeds `max_attempts * node count` steps. One run attains that: a failed node can be reset while it has
attempts left, because none of its descendants has started.
"""

from graphlint.model import MAX_LISTED_RUN_LENGTH, EndlessLoop, Lasso, Outcome, Proof, Step

from ..model.dag import Dag
from ..model.task_graph import Runner


def build_proof(dag: Dag, runner: Runner) -> Proof:
    node_ids = [dag.ids[node] for node in dag.order]
    success = Outcome(runner.final_outcome, _build_steps(node_ids, "start", "pass"))
    if runner.max_attempts is None:
        return _build_unbounded_proof(dag, success)
    max_steps = runner.max_attempts * len(node_ids)
    retries = ("start", "fix", "reset") * (runner.max_attempts - 1)
    halts = [Outcome(action, _build_steps(node_ids[:1], "start", action)) for action in ("human", "replan")]
    return Proof(
        "proved",
        max_steps=max_steps,
        exact=True,
        max_unattended=max_steps,
        worst_run=_build_steps(node_ids, *retries, "start", "pass") if max_steps <= MAX_LISTED_RUN_LENGTH else None,
        outcomes=[success, *halts, Outcome("stop", _build_steps(node_ids[:1], *retries, "start", "fix"))],
        max_runs=dict.fromkeys(dag.ids, runner.max_attempts),
        max_runs_exact=True,
    )


def _build_unbounded_proof(dag: Dag, success: Outcome) -> Proof:
    """Without an attempt limit, a failed root can be reset and started again indefinitely."""
    root_ids = [node_id for node_id, predecessors in zip(dag.ids, dag.predecessors, strict=True) if not predecessors]
    failed_run, loop = _build_steps(root_ids, "start", "fix"), _build_steps(root_ids[:1], "reset", "start", "fix")
    outcomes = [success, Outcome("failed", failed_run)]
    return Proof("unbounded", loops=[EndlessLoop(Lasso(failed_run, loop), loop[0])], outcomes=outcomes)


def _build_steps(node_ids: list[str], *labels: str) -> list[Step]:
    return [Step(node_id, label) for node_id in node_ids for label in labels]
