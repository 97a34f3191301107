"""The proof of a pipeline. Stages run in order and share no state, so each figure is a sum over them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from graphlint.model import MAX_LISTED_RUN_LENGTH, Outcome, Proof, Step, Undecided

from .machine import COMPLETED, FAILED, UNCONVERGED, get_pass_label
from .model import SCORE, PassBounds, Stage

_MAX_RUN_LENGTH = 1_000_000  # reached only with a very large ceiling


class _StageRun(NamedTuple):
    stage: Stage
    pass_count: int
    converges: bool  # whether the last pass meets the `until`


def list_running_stages(stages: Sequence[Stage]) -> list[Stage]:
    """Return the `stages` before the first that fails."""
    return list(takewhile(lambda stage: not stage.spec.fails, stages))


def prove_pipeline(stages: Sequence[Stage]) -> Proof:
    running = list_running_stages(stages)
    max_steps = sum(stage.bounds.max_passes for stage in running)
    unreached = [stage.node for stage in stages[len(running) :]]
    outcomes = [(FAILED, list(map(_build_shortest_run, running)))] if unreached else _list_outcomes(running)
    return Proof(
        "proved",
        max_steps=max_steps,
        exact=True,
        max_unattended=max_steps,
        worst_run=_expand_steps(map(_build_longest_run, running)) if max_steps <= MAX_LISTED_RUN_LENGTH else None,
        outcomes=[Outcome(name, _expand_steps(run)) for name, run in outcomes if _count_steps(run) <= _MAX_RUN_LENGTH],
        unreached=unreached,
        max_runs={stage.node: stage.bounds.max_passes for stage in running} | dict.fromkeys(unreached, 0),
        max_runs_exact=True,
    )


def depends_on_score_range(stage: Stage) -> bool:
    """Return whether a score outside its documented range lets `stage` exceed its `max_passes`."""
    bounds = stage.bounds
    if SCORE not in stage.emitted_signals or bounds.max_passes == bounds.limit:
        return False
    unclamped = PassBounds(stage.spec.until, stage.emitted_signals, bounds.limit, clamps_score=False)
    return unclamped.max_passes > bounds.max_passes


def find_run(stages: Sequence[Stage], target_id: str, avoided_ids: Collection[str]) -> list[Step] | None:
    """Return the shortest run to `target_id`. It passes every earlier stage, so none of those can be avoided."""
    run = []
    for stage in list_running_stages(stages):
        if stage.node == target_id:
            run.append(_StageRun(stage, 1, stage.bounds.get_witnesses(1).met is not None))
            if (step_count := _count_steps(run)) > _MAX_RUN_LENGTH:
                raise Undecided(f"the shortest such run has {step_count:,} steps, which is too long to list")
            return _expand_steps(run)
        if stage.node in avoided_ids:
            break
        run.append(_build_shortest_run(stage))
    return None


def _list_outcomes(stages: Sequence[Stage]) -> Iterator[tuple[str, list[_StageRun]]]:
    """Yield each outcome of running all `stages`, with its shortest run."""
    shortest = list(map(_build_shortest_run, stages))
    if not all(stage.bounds.can_converge for stage in stages):
        yield UNCONVERGED, shortest
        return
    yield COMPLETED, shortest
    if candidates := [index for index, stage in enumerate(stages) if stage.bounds.can_exhaust_limit]:
        index = min(candidates, key=lambda index: stages[index].bounds.max_passes - stages[index].bounds.min_passes)
        yield UNCONVERGED, [*shortest[:index], _build_longest_run(stages[index]), *shortest[index + 1 :]]


def _build_shortest_run(stage: Stage) -> _StageRun:
    return _StageRun(stage, stage.bounds.min_passes, stage.bounds.can_converge)


def _build_longest_run(stage: Stage) -> _StageRun:
    return _StageRun(stage, stage.bounds.max_passes, not stage.bounds.can_exhaust_limit)


def _count_steps(run: Iterable[_StageRun]) -> int:
    return sum(stage_run.pass_count for stage_run in run)


def _expand_steps(run: Iterable[_StageRun]) -> list[Step]:
    return [
        Step(stage.node, get_pass_label(stage, number, converges and number == pass_count))
        for stage, pass_count, converges in run
        for number in range(1, pass_count + 1)
    ]
