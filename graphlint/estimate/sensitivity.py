"""What one round fewer of each bound would change.

A bound is lowered in the file's own text and the file is read again, so this works for any format and includes
whatever else the number controls.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice

from graphlint.model import Bound, Graph
from graphlint.proof.program import Program
from graphlint.source import Edit, Span, format_count, quote_value

from .chain import ChainTooLargeError
from .costs import ParameterLookup
from .estimator import Estimator
from .exhaustion import compute_exhausted_probability
from .model import BoundEffect, Estimate
from .solution import SolvedGraph

# Each effect reads the file and solves its chain again, so all of them share a work limit, counted in states.
_MAX_TOTAL_STATES = 10_000
_STATES_PER_NODE = 20  # reading and proving a node takes as long as solving this many states
_CHARACTERS_PER_STATE = 150  # the same for a file that is mostly prompts
_MAX_EDITS = 4  # tried for one bound
_CARDINALS = "zero one two three four five six seven eight nine ten".split()  # noqa: SIM905
_LOWER_WORDS = {
    **dict(zip(_CARDINALS[1:], _CARDINALS, strict=False)),
    "once": "0 times",
    "twice": "once",
    "thrice": "twice",
}
_NUMBER = re.compile(rf"(?<![\w.-])(?:\d{{1,9}}|{'|'.join(_LOWER_WORDS)})(?![\w-]|\.\d)", re.IGNORECASE)
_CONSTANT_NAME = re.compile(r"\b[A-Za-z_]\w*")

type ProgramReloader = Callable[[Edit], Program | None]


def estimate_program(
    program: Program, get_parameters: ParameterLookup, reload_program: ProgramReloader | None
) -> Estimate:
    """Return the estimate of `program`, with the effects of its bounds if `reload_program` can read it with an edit.

    Raises `Undecided` if the runs are not all known, and `ParameterError` for a parameter that names nothing.
    """
    estimator = Estimator(program, get_parameters)
    estimator.reject_unknown_names()
    estimate, statistics = estimator.build_estimate(), estimator.statistics
    if reload_program is None or statistics.solution is None:
        return estimate
    text_length = len(program.root.place.span().source.text)
    reload_work = max(_STATES_PER_NODE * len(program.nodes), text_length // _CHARACTERS_PER_STATE)
    affordable_count = _MAX_TOTAL_STATES // (statistics.state_count + reload_work)
    bounds = [bound for bound in program.root.bounds if bound.limit > 0]
    if 0 < affordable_count < len(bounds):
        bounds = _rank_bounds(bounds, statistics.solution)
    effects = []
    for bound in bounds[:affordable_count]:
        with suppress(ChainTooLargeError):
            if lowered_program := _lower_bound(program.root, bound, reload_program):
                lowered = Estimator(lowered_program, get_parameters, baseline=estimator)
                lowered_bound = bound._replace(limit=bound.limit - 1)
                probabilities = (
                    compute_exhausted_probability(program.root, bound, statistics),
                    compute_exhausted_probability(lowered_program.root, lowered_bound, lowered.statistics),
                )
                effects.append(_compare_estimates(bound, estimate, lowered.build_estimate(), probabilities))
    effects.sort(key=lambda effect: (-effect.mean_savings.get(estimate.main_unit, 0), effect.line))
    assumptions = list(estimate.assumptions)
    if skipped_count := len(bounds[affordable_count:]):
        skipped = format_count(skipped_count, "bound")
        assumptions.insert(0, f"the work limit leaves out the effect of the {skipped} that runs use least")
    return estimate._replace(bounds=effects, assumptions=assumptions)


def _rank_bounds(bounds: list[Bound], solution: SolvedGraph) -> list[Bound]:
    """Return `bounds` with those of the whole run first, and the others by the use of their move."""
    frequencies: dict[tuple[str, str | None], float] = defaultdict(float)
    for transitions, visit_count in zip(solution.chain.transitions, solution.visits, strict=True):
        for transition in transitions:
            for label in {transition.move.label, None}:
                frequencies[transition.move.node, label] += visit_count * transition.probability
    return sorted(bounds, key=lambda bound: (bool(bound.node), -round(frequencies[bound.node, bound.label], 9)))


def _lower_bound(graph: Graph, bound: Bound, reload_program: ProgramReloader) -> Program | None:
    """Return the program in which `bound` alone is one lower, if an edit of a number in its text gives that."""
    expected = [(other.node, other.label, other.limit - (other is bound)) for other in graph.bounds]
    for edit in islice(_list_decrements(bound.place.span()), _MAX_EDITS):
        program = reload_program(edit)
        if program and [(other.node, other.label, other.limit) for other in program.root.bounds] == expected:
            return program
    return None


def _list_decrements(span: Span) -> Iterator[Edit]:
    """Yield an edit for each number in `span`, and then for each constant that it names and its file assigns."""
    text = span.source.text
    numbers = list(_NUMBER.finditer(text, span.start, span.end))
    for name in dict.fromkeys(_CONSTANT_NAME.findall(text, span.start, span.end)):
        if name.isupper() and (assignment := re.search(rf"\b{name}\b(?:: *\w+)? *= *", text)):
            numbers += filter(None, [_NUMBER.match(text, assignment.end())])
    for number in numbers:
        word = number[0].lower()
        if word in _LOWER_WORDS or int(word) > 0:
            yield Edit(Span(span.source, *number.span()), _LOWER_WORDS.get(word) or str(int(word) - 1))


def _compare_estimates(
    bound: Bound, current: Estimate, lowered: Estimate, exhausted_probabilities: tuple[float | None, float | None]
) -> BoundEffect:
    mean_savings, max_savings = {}, {}
    for unit, figures in current.get_figures().items():
        lowered_figures = lowered.get_figures()[unit]
        if figures.mean is not None and lowered_figures.mean is not None:
            mean_savings[unit] = round(figures.mean - lowered_figures.mean, 9)
        if figures.max is not None and lowered_figures.max is not None:
            max_savings[unit] = round(figures.max - lowered_figures.max, 9)
    return BoundEffect(
        _describe_bound(bound), bound.place.line, bound.limit, mean_savings, max_savings, *exhausted_probabilities
    )


def _describe_bound(bound: Bound) -> str:
    if not bound.node:
        return quote_value(re.split(r"[:,]| \(", bound.words)[0])
    if bound.counter is None and bound.label is None:
        return quote_value(bound.words)
    return quote_value(bound.node if bound.label is None else f"{bound.node}:{bound.label}")
