"""Shrinks a failing run with Hypothesis."""

import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from random import Random

lazy import hypothesis
lazy from hypothesis import configuration, errors, strategies

from graphlint.model import Move, Step

from .random_walk import Failure, RandomWalker

_MAX_GROUPS = 24
_MAX_EXAMPLES = 30


def shrink_failure(walker: RandomWalker, failure: Failure) -> Failure:
    """Return a run that violates the same property as `failure`, and is no longer.

    A run is determined by its *deviations*, the steps that are not the default move. They are split into groups, and
    Hypothesis minimizes the set of groups to keep. A round that shortens the run by a quarter is followed by another.
    """
    trace = [move.step for move in failure.moves]
    deviations = [step for step, (index, _) in zip(trace, walker.list_choices(trace), strict=False) if index]
    group_count = min(len(deviations), _MAX_GROUPS)
    if group_count < 2:
        return failure
    shortest = failure

    def reproduces_failure(keep_flags: bytes) -> bool:
        nonlocal shortest
        kept = deque(step for i, step in enumerate(deviations) if keep_flags[i * group_count // len(deviations)])
        walk = walker.execute_run(partial(_choose_deviation, kept), lambda: True, len(failure.moves) + 1)
        for candidate in walker.list_failures(walk):
            if candidate.violation.get_key() == failure.violation.get_key():
                shortest = min(shortest, candidate, key=lambda other: len(other.moves))
                return True
        return False

    with _use_temporary_home(), suppress(errors.NoSuchExample):
        # Random bytes keep almost every group, and shrinking a byte to zero drops one.
        flags = strategies.binary(min_size=group_count, max_size=group_count)
        hypothesis.find(flags, reproduces_failure, settings=_build_settings(), random=Random(0))
    if 4 * len(shortest.moves) < 3 * len(failure.moves):
        return shrink_failure(walker, shortest)
    return shortest


def _choose_deviation(deviations: deque[Step], moves: Sequence[Move]) -> int:
    """Choose and remove the first of `deviations` if it is offered; otherwise choose the default move."""
    for index, move in enumerate(moves):
        if deviations and move.step == deviations[0]:
            deviations.popleft()
            return index
    return 0


def _build_settings() -> hypothesis.settings:
    """Return settings that override those of any profile that the caller's tests have loaded."""
    return hypothesis.settings(
        max_examples=_MAX_EXAMPLES,
        phases=(hypothesis.Phase.generate, hypothesis.Phase.shrink),
        database=None,
        deadline=None,
        derandomize=False,
        verbosity=hypothesis.Verbosity.quiet,
        suppress_health_check=list(hypothesis.HealthCheck),
    )


@contextmanager
def _use_temporary_home() -> Iterator[None]:
    """Keep Hypothesis from writing its caches into the working directory."""
    previous_home = vars(configuration).get("__hypothesis_home_directory")
    with tempfile.TemporaryDirectory() as directory:
        configuration.set_hypothesis_home_dir(directory)
        try:
            yield
        finally:
            configuration.set_hypothesis_home_dir(previous_home)
