"""Computes an estimate in fractions, by following every run of the full machine."""

from collections import Counter, defaultdict
from fractions import Fraction
from itertools import product
from math import prod

import pytest

from graphlint.model import Machine, is_cycle
from graphlint.proof import StateSpace
from tests.inlined_runs import InlinedRuns

MAX_STATES = 300
MAX_CYCLE_STATES = 40


class ProbableRuns(Machine):
    """The runs that have a positive probability. A move's probability is drawn, or left out, when it is first met."""

    def __init__(self, workflow, random):
        self.workflow, self.random, self.stated = workflow, random, {}
        self.machine = InlinedRuns(workflow)
        self.start, self.key = self.machine.start, self.machine.key
        # The Kit's machine is large and cyclic unless most moves are impossible.
        self.impossible_share = 0.7 if workflow.dialect == "workflow-kit" else 0.1

    def list_choices(self, state):
        moves = () if self.machine.is_finished(state) else self.machine.moves(state)
        moves = [move for move in moves if move.node == moves[0].node]
        if len(moves) < 2:
            return [(move, Fraction(1)) for move in moves]
        # The nodes of a parallel step answer independently. Moves with equal answers share their probability.
        answers = [join_answers(move) for move in moves]
        nodes = dict.fromkeys(node for labels in answers for node in labels)
        shares = {
            node: self.share_joint_labels(node, [labels.get(node) for labels in answers], moves[0].members.count(node))
            for node in nodes
        }
        weights = [prod(shares[node][labels.get(node)] for node in nodes) / answers.count(labels) for labels in answers]
        weights = weights if any(weights) else [Fraction(1)] * len(moves)
        return [(move, weight / sum(weights)) for move, weight in zip(moves, weights, strict=True) if weight]

    def share_joint_labels(self, node, labels, instance_count):
        single_labels = [label for label in dict.fromkeys(labels) if "," not in (label or "")]
        answer_sets = {label: {label} if label in single_labels else set(label.split(",")) for label in labels}
        if instance_count < 2 or len(answer_sets) == len(single_labels):
            return self.share_labels(node, labels)
        if not set().union(*answer_sets.values()) <= set(single_labels):
            return self.share_labels(node, labels)
        shares = self.share_labels(node, single_labels)
        draws = list(product(single_labels, repeat=instance_count))
        return {
            label: sum(prod(map(shares.get, draw)) for draw in draws if set(draw) == answers)
            for label, answers in answer_sets.items()
        }

    def share_labels(self, node, labels):
        events = {label: f"{node}:{label or '-'}" for label in labels}
        for index, event in enumerate(events.values()):
            probability = self.random.choice([None, Fraction(self.random.randint(1, 9), 10)])
            if index and self.random.random() < self.impossible_share:
                probability = Fraction(0)
            self.stated.setdefault(event, probability)
        weights = {label: self.stated[event] for label, event in events.items()}
        sharing = [label for label, weight in weights.items() if weight is None]
        if self.workflow.dialect == "atomic" and any(sharing):
            sharing = [label for label in sharing if label]
        remainder = max(0, 1 - sum(filter(None, weights.values())))
        weights = {
            label: Fraction(remainder, len(sharing)) if label in sharing else weight or Fraction(0)
            for label, weight in weights.items()
        }
        total = sum(weights.values())
        return {label: weight / total if total else Fraction(1, len(weights)) for label, weight in weights.items()}

    def moves(self, state):
        return [move for move, _ in self.list_choices(state)]

    def apply(self, state, move):
        return self.machine.apply(state, move)

    def outcome(self, state):
        return self.machine.outcome(state)


def join_answers(move):
    suffix = f":{len(move.members)}"
    is_for_each = len(set(move.members)) == 1 and move.node not in move.members
    if move.label and (is_for_each or (not move.cost and move.label.endswith(suffix))):
        return {move.node: move.label.removesuffix(suffix) + suffix}
    labels = defaultdict(list)
    for node, label in move.list_answers():
        labels[node].append(label)
    return {node: ",".join(filter(None, node_labels)) or None for node, node_labels in labels.items()}


def is_acyclic(space):
    return space.complete and not any(is_cycle(scc, space.list_successors) for scc in space.sccs)


def list_transitions(runs, space, index):
    choices = runs.list_choices(space.states[index])
    return [
        (move, probability, target)
        for (move, probability), (_, target) in zip(choices, space.exits[index], strict=True)
    ]


def solve_visits(transitions, sccs):
    """Return the expected visits to each state by Gauss-Jordan elimination, or None if a run can be endless."""
    visits = defaultdict(Fraction, {0: Fraction(1)})
    for scc in reversed(sccs):
        columns = {state: column for column, state in enumerate(scc)}
        rows = [[*(Fraction(other == state) for other in scc), visits[state]] for state in scc]
        for state in scc:
            for _, probability, target in transitions[state]:
                if target in columns:
                    rows[columns[target]][columns[state]] -= probability
        for column, pivot_row in enumerate(rows):
            if not (pivot := pivot_row[column]):
                return None
            pivot_row[:] = [value / pivot for value in pivot_row]
            for row in rows:
                if row is not pivot_row and (factor := row[column]):
                    row[:] = [value - factor * other for value, other in zip(row, pivot_row, strict=True)]
        for state, row in zip(scc, rows, strict=True):
            visits[state] = row[-1]
            for _, probability, target in transitions[state]:
                if target not in columns:
                    visits[target] += row[-1] * probability
    return visits


def compute_usd(move, costs):
    return sum(costs[node] for node in move.members or [move.node]) if move.cost else 0


def compute_final_masses(transitions, sccs, costs, fixed_usd):
    """Return the probability of each (steps, usd) of an acyclic chain."""
    masses = defaultdict(Counter, {0: {(0, fixed_usd): Fraction(1)}})
    final_masses = Counter()
    for (index,) in reversed(sccs):
        if not transitions[index]:
            final_masses.update(masses[index])
        for move, probability, target in transitions[index]:
            for (steps, usd), mass in masses[index].items():
                masses[target][steps + move.cost, usd + compute_usd(move, costs)] += mass * probability
    return final_masses


def compute_max_usd(space, costs):
    longest = {}
    for (index,) in space.sccs:
        longest[index] = max((compute_usd(move, costs) + longest[to] for move, to in space.exits[index]), default=0)
    return longest[0]


def assert_percentiles(figures, masses):
    for percent, actual in ((50, figures.p50), (95, figures.p95), (99, figures.p99)):
        cumulative = 0
        expected = next(value for value, mass in sorted(masses) if (cumulative := cumulative + mass) * 100 >= percent)
        assert actual == pytest.approx(float(expected))


def compare_with_brute_force(workflow, random):
    """Assert that random parameters give the brute-force figures, and return which kinds of figure were compared."""
    runs, nodes = ProbableRuns(workflow, random), workflow.program.nodes
    space = StateSpace(runs, MAX_STATES)
    if not space.complete or max(map(len, space.sccs)) > MAX_CYCLE_STATES or workflow.program.unresolved_calls:
        return []
    transitions = [list_transitions(runs, space, index) for index in range(len(space.states))]
    groups = {name.removesuffix(node.id) + node.group for name, (_, node) in nodes.items() if node.group}
    costs = {name: Fraction(random.randint(0, 40), 8) for name in nodes if name not in groups}
    fixed_usd = sum(costs[node.id] for node in workflow.nodes if node.summary == "root")
    estimate = workflow.estimate(
        probabilities={event: float(value) for event, value in runs.stated.items() if value is not None},
        costs={node: float(value) for node, value in costs.items()},
        bounds=False,
    )
    assert estimate.method != "sampled"
    usd = estimate.costs["usd"]
    if (visits := solve_visits(transitions, space.sccs)) is None:
        assert estimate.outcomes["never-ends"] > 0
        return ["endless"]

    outcomes, mean_steps, mean_usd = Counter(), 0, fixed_usd
    for index, visit_count in visits.items():
        if not transitions[index]:
            outcomes[space.outcomes[index] or "stuck"] += float(visit_count)
        for move, probability, _ in transitions[index]:
            mean_steps += visit_count * probability * move.cost
            mean_usd += visit_count * probability * compute_usd(move, costs)
    assert estimate.outcomes == pytest.approx(dict(outcomes))
    assert (estimate.steps.mean, usd.mean) == pytest.approx((float(mean_steps), float(mean_usd)))
    comparisons = ["means"]
    if is_acyclic(space) and not any("sampled" in message for message in estimate.assumptions):
        final_masses = compute_final_masses(transitions, space.sccs, costs, fixed_usd)
        assert_percentiles(estimate.steps, [(steps, mass) for (steps, _), mass in final_masses.items()])
        assert_percentiles(usd, [(amount, mass) for (_, amount), mass in final_masses.items()])
        comparisons.append("percentiles")
    if usd.max is not None and is_acyclic(full_space := StateSpace(runs.machine, 3 * MAX_STATES)):
        expected_max = float(fixed_usd + compute_max_usd(full_space, costs))
        assert usd.max == pytest.approx(expected_max) if usd.is_max_exact else usd.max >= expected_max - 1e-9
        comparisons.append("max")
    return comparisons
