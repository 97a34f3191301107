"""Example replies for findings, chosen and worded so that the author of the conditions recognizes them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from graphlint.analysis.constraints import Condition
from graphlint.analysis.domains import Variable, describe_value
from graphlint.analysis.evaluation import UNDEFINED, Environment
from graphlint.analysis.representatives import OtherString
from graphlint.model import Step, list_boundary_values
from graphlint.source import format_count, format_list, quote_value

from ..model import ITERATION, Stage, get_run_counter
from ..syntax.nodes import format_path

_MAX_EXAMPLE_VALUES = 6
_MAX_CANDIDATES = 40

type Example = Mapping[Variable, Any]


def describe_example(example: Example, stage: Stage) -> str:
    """Describe `example` as in "score is 7.5 and ok is false". The fields of `stage` have short names."""
    absent_paths = {variable.path for variable, value in example.items() if value is None or value is UNDEFINED}
    descriptions = []
    for variable, value in example.items():
        path = variable.path
        if not path or any(path[:length] in absent_paths for length in range(1, len(path))):
            continue
        if path[:2] == (stage.name, "output"):
            path = path[2:] or path[1:]
        descriptions.append(_describe_variable(format_path(path), variable, value)[:120])
    if len(descriptions) > _MAX_EXAMPLE_VALUES:
        descriptions[_MAX_EXAMPLE_VALUES:] = ["so on"]
    return " and ".join(descriptions)


def _describe_variable(name: str, variable: Variable, value: Any) -> str:
    strings = dict.fromkeys(literal for literal in variable.usage.literals if isinstance(literal, str))
    if isinstance(value, OtherString) and strings:
        return f"{name} is a string other than {format_list(strings, most=4)}"
    if value is UNDEFINED and len(variable.path) == 3 and variable.path[1] == "outputs":
        return f"{quote_value(variable.path[2])} has failed"
    return describe_value(name, value)


def describe_counts(guards: Sequence[Condition], run: Sequence[Step]) -> str:
    """Describe the counters that `guards` read, at the end of `run`."""
    descriptions = []
    for counter in dict.fromkeys(counter for guard in guards for counter in guard.counters):
        name = counter.removeprefix(get_run_counter(""))
        if counter == ITERATION:
            descriptions.append(f"{ITERATION} is {len(run)}")
        elif run_count := sum(step.node == name for step in run):
            descriptions.append(f"{quote_value(name)} has run {format_count(run_count, 'time')}")
        else:
            descriptions.append(f"{quote_value(name)} has not run")
    return " and ".join(descriptions[:_MAX_EXAMPLE_VALUES])


def refine_gap_example(
    example: Example, stage: Stage, guards: Sequence[Condition], counters: Environment, caps: Mapping[str, int]
) -> tuple[Example, bool]:
    """Move each number that `stage` replies as near to a literal as keeps every one of `guards` false.

    Also return whether the gap depends on `counters`. A reply that matches nothing at any count is preferred.
    """
    extremes = [{counter: caps[counter] for guard in guards for counter in guard.counters}]
    extremes += [dict.fromkeys(extremes[0], count) for count in (0, 1)]
    history = {key: counters.get(key, 0) for guard in guards for key in guard.history_keys}
    if range in map(type, history.values()):
        return example, True

    def is_gap(candidate: Example, counts: Environment) -> bool:
        environment = {**history, **counts, **{variable.index: value for variable, value in candidate.items()}}
        return all(guard.evaluate(environment) is False for guard in guards)

    def depends_on_count(candidate: Example) -> bool:
        return not all(is_gap(candidate, counts) for counts in extremes)

    for variable, value in list(example.items())[:_MAX_EXAMPLE_VALUES]:
        if type(value) in (int, float) and variable.path[:1] == (stage.name,):
            candidates = ({**example, variable: number} for number in _list_nearby_numbers(variable))
            example = min((item for item in candidates if is_gap(item, {})), key=depends_on_count, default=example)
    return example, depends_on_count(example)


def _list_nearby_numbers(variable: Variable) -> list[float]:
    """Return the valid numbers at and around the literals of `variable`: integers first, negative numbers last."""
    value_type = variable.value_type
    literals = [value for value in variable.usage.literals if type(value) in (int, float) and abs(value) < math.inf]
    literals = literals[:_MAX_CANDIDATES]
    numbers = list_boundary_values(literals, value_type.minimum, value_type.maximum, whole=True)
    if not value_type.is_integer:
        numbers += list_boundary_values(literals, value_type.minimum, value_type.maximum)
    valid_numbers = filter(value_type.accepts_value, numbers)
    return sorted(valid_numbers, key=lambda number: (number < 0, number not in literals, number % 1 != 0, -number))
