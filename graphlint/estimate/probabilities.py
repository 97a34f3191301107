"""The probability of each move that is open in a state."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from itertools import accumulate, chain, combinations
from typing import NamedTuple

from graphlint.model import NO_CONDITION, Event, Graph, Move, parse_event, qualify_node
from graphlint.proof.call_sites import qualify_move
from graphlint.proof.program import Program
from graphlint.source import format_list, quote_value, suggest_name

from .costs import ParameterLookup
from .model import ParameterError

_MAX_DESCRIBED_CHOICES = 200

type Label = str | None


class MoveWeights(NamedTuple):
    """The open moves that have a positive probability."""

    indices: Sequence[int]  # among the open moves
    probabilities: Sequence[float]
    thresholds: Sequence[float]  # the cumulative probabilities, without the last


def share_probabilities(labels: Sequence[str | None], stated: Sequence[float | None], has_routing: bool) -> list[float]:
    """Return the probability of each open move. A `stated` one is used as it is, and the others share the rest."""
    unstated = [index for index, probability in enumerate(stated) if probability is None]
    if has_routing:
        # "No condition" is always open there, and is the agent's choice only where no other label is left.
        unstated = [index for index in unstated if labels[index] is not None] or unstated
    weights = [probability or 0.0 for probability in stated]
    remainder = max(0.0, 1 - sum(weights))
    for index in unstated if remainder > 1e-12 else ():
        weights[index] = remainder / len(unstated)
    total = sum(weights)
    return [weight / total if total else 1 / len(weights) for weight in weights]


def _compute_set_probability(probabilities: Sequence[float], draw_count: int) -> float:
    """Return the probability that independent draws give each of some answers and no other, by inclusion-exclusion."""
    total = sum(
        (-1) ** (len(probabilities) - size) * sum(subset) ** draw_count
        for size in range(1, len(probabilities) + 1)
        for subset in combinations(probabilities, size)
    )
    return total if total > 1e-12 else 0.0


class MoveProbabilities:
    """The probabilities of a program's moves, and a record of the choices that were met."""

    def __init__(self, program: Program, get_parameters: ParameterLookup) -> None:
        self._stated: dict[str, dict[str | None, float]] = defaultdict(dict)  # by node and move
        for graph in program.called_graphs:
            for text, probability in get_parameters(graph).probabilities.items():
                if event := parse_event(qualify_node(graph.name, text), program.nodes):
                    self._stated[event.node][event.move] = probability
        self._root_events: dict[Event, str] = {}
        root_parameters = get_parameters(program.root)
        for text, probability in root_parameters.probabilities.items():
            event = _resolve_move_event(program, text)
            self._stated[event.node][event.move] = probability
            if text not in root_parameters.fitted_keys:
                self._root_events[event] = text
        # An edge or a bound can name a move that no run of positive probability is offered.
        self._declared = {Event(edge.source, edge.label) for edge in program.root.edges if program.root.routing}
        self._declared.update(Event(bound.node, bound.label) for bound in program.root.bounds)
        self._choices: dict[tuple[str, tuple[str | None, ...]], list[float]] = {}  # by node and open answers
        self._weights: dict[Hashable, MoveWeights] = {}  # by open moves
        self._nodes_with_variants: dict[str, None] = {}

    def get_weights(self, graph: Graph, prefix: str, moves: Sequence[Move]) -> MoveWeights:
        """`moves` are the open moves of one node of `graph`, whose name in the program starts with `prefix`."""
        labels = tuple([move.label for move in moves])
        key = prefix, moves[0].node, tuple(moves[0].members), labels
        if (weights := self._weights.get(key)) is None:
            has_routing = graph.routing is not None
            if len(set(labels)) < len(labels) or any(move.answers or move.members for move in moves):
                shares = self._share_joint_answers([qualify_move(move, prefix) for move in moves], has_routing)
            else:
                shares = self._share_answers(prefix + moves[0].node, labels, {}, has_routing)
            indices = [index for index, share in enumerate(shares) if share > 0]
            probabilities = list(filter(None, shares))
            weights = self._weights[key] = MoveWeights(indices, probabilities, list(accumulate(probabilities[:-1])))
        return weights

    def _share_answers(
        self, node: str, options: tuple[Label, ...], derived: Mapping[str | None, float], has_routing: bool
    ) -> list[float]:
        """Return the probability of each of `options`. `derived` has defaults for the stated probabilities."""
        known = {**derived, **self._stated[node]} if derived else self._stated[node]
        stated = [known.get(label or NO_CONDITION) for label in options]
        shares = self._choices[node, options] = share_probabilities(options, stated, has_routing)
        return shares

    def _share_joint_answers(self, moves: Sequence[Move], has_routing: bool) -> list[float]:
        """The nodes of a parallel step answer independently, and the variants of one answer are equally likely."""
        derived = self._divide_among_item_counts(moves)
        labels_by_move = [join_answers(move) for move in moves]
        answer_sets = [frozenset(labels.items()) for labels in labels_by_move]
        variant_counts = Counter(answer_sets)
        if len(variant_counts) < len(moves):
            self._nodes_with_variants[moves[0].node] = None
        weights = [1 / variant_counts[answers] for answers in answer_sets]
        for node in dict.fromkeys(chain.from_iterable(labels_by_move)):
            node_labels = [labels.get(node) for labels in labels_by_move]
            share_by_label = self._share_instance_answers(
                node, tuple(dict.fromkeys(node_labels)), moves[0].members.count(node), derived, has_routing
            )
            weights = [weight * share_by_label[label] for weight, label in zip(weights, node_labels, strict=True)]
        total = sum(weights)
        return [weight / total if total else 1 / len(weights) for weight in weights]

    def _divide_among_item_counts(self, moves: Sequence[Move]) -> dict[str | None, float]:
        """Give the item counts of a for-each that have no probability equal parts of that of their route."""
        labels_by_route: dict[Event, list[str]] = {}
        for move in moves:
            if counted_label := _get_counted_label(move):
                labels_by_route.setdefault(Event(*move.list_answers()[0]), []).append(counted_label)
        self._declared.update(labels_by_route)
        stated = self._stated[moves[0].node]
        derived: dict[str | None, float] = {}
        for route, labels in labels_by_route.items():
            if (route_probability := self._stated[route.node].get(route.move)) is not None:
                remainder = max(0, route_probability - sum(stated.get(label, 0) for label in labels))
                unstated = [label for label in labels if label not in stated]
                derived |= {label: remainder / len(unstated) for label in unstated}
        return derived

    def _share_instance_answers(
        self,
        node: str,
        options: tuple[Label, ...],
        instance_count: int,
        derived: Mapping[str | None, float],
        has_routing: bool,
    ) -> dict[Label, float]:
        """As `_share_answers`, where a label can join the answers of several parallel instances of `node`."""
        answer_sets = self._split_joint_labels(node, options) if instance_count > 1 else {}
        single_labels = tuple(label for label in options if label not in answer_sets)
        shares = dict(zip(single_labels, self._share_answers(node, single_labels, derived, has_routing), strict=True))
        if not answer_sets:
            return shares
        return {
            label: _compute_set_probability(
                [shares[answer] for answer in answer_sets.get(label, [label])], instance_count
            )
            for label in options
        }

    def _split_joint_labels(self, node: str, options: tuple[Label, ...]) -> Mapping[Label, Sequence[Label]]:
        """Return the answers in each joint label. It is empty unless their probabilities decide those of all."""
        answer_sets: dict[Label, Sequence[Label]] = {
            label: label.split(",") for label in options if label and "," in label
        }
        is_decomposable = all(answer in options for answers in answer_sets.values() for answer in answers)
        return answer_sets if is_decomposable and self._stated[node].keys().isdisjoint(answer_sets) else {}

    def reject_unknown_moves(self) -> None:
        """Raise `ParameterError` for a probability whose node was met and never offered its move."""
        labels_by_node: dict[str, dict[str, None]] = {}
        for node, labels in self._choices:
            if self._stated[node]:
                labels_by_node.setdefault(node, {}).update(dict.fromkeys(label or NO_CONDITION for label in labels))
        for (node, move), text in self._root_events.items():
            if node in labels_by_node and move not in labels_by_node[node] and Event(node, move) not in self._declared:
                known = labels_by_node[node]
                hint = suggest_name(move or "", known, f"its moves are {format_list(known)}")
                raise ParameterError(text, f"{quote_value(node)} never reports {quote_value(move)}; {hint}")

    def describe_choices(self) -> list[str]:
        """Return one sentence for each set of two or more open moves that was met."""
        random_nodes = {node for (node, _), probabilities in self._choices.items() if max(probabilities) < 1}
        # A certain move is worth listing only if the node has no other choice to show.
        choices = [
            (node, labels)
            for (node, labels), probabilities in self._choices.items()
            if len(labels) - probabilities.count(0) > 1 or (len(labels) > 1 and node not in random_nodes)
        ]
        sentences = [self._describe_choice(*choice) for choice in choices[:_MAX_DESCRIBED_CHOICES]]
        for node in self._nodes_with_variants:
            sentences.append(f"the branches of {quote_value(node)} that report the same move are equally likely")
        if (excess := len(choices) + len(self._nodes_with_variants) - _MAX_DESCRIBED_CHOICES) > 0:
            sentences[_MAX_DESCRIBED_CHOICES:] = [f"{excess:,} more choices follow the same rule"]
        return sentences

    def _describe_choice(self, node: str, labels: tuple[Label, ...]) -> str:
        shares = zip(labels, self._choices[node, labels], strict=True)
        texts = (f"{self._describe_move(node, label)} {share:.3g}" for label, share in shares if share)
        return f"{quote_value(node)} reports {', '.join(texts)}"

    def _describe_move(self, node: str, label: str | None) -> str:
        name = "no condition" if label is None else quote_value(label)
        return name if (label or NO_CONDITION) in self._stated[node] else f"{name} (assumed)"


def _resolve_move_event(program: Program, text: str) -> Event:
    try:
        event = program.resolve_event(text)
    except ValueError as error:
        raise ParameterError(text, str(error)) from None
    if event.move is None:
        raise ParameterError(text, f"expected NODE:MOVE; got the node {quote_value(text)} alone")
    return event


def _get_counted_label(move: Move) -> str | None:
    """Return the label of a for-each, ending in `:N` for its N items, or None for any other move."""
    if move.label is None or move.node in move.members or len(set(move.members)) > 1:
        return None
    suffix = f":{len(move.members)}"
    if move.members:
        return move.label.removesuffix(suffix) + suffix
    is_variant = len(move.answers) == 1 and move.answers[0].move != move.label
    return move.label if is_variant and move.label.endswith(suffix) else None


def join_answers(move: Move) -> dict[str, str | None]:
    """Return the answer of each node in `move`. Several answers of one node are joined by commas.

    The label of a for-each stands in for its answer, because the number of items has a probability too.
    """
    if counted_label := _get_counted_label(move):
        return {move.node: counted_label}
    labels: dict[str, str | None] = {}
    for node, label in move.list_answers():
        labels[node] = f"{labels[node]},{label}" if labels.get(node) else label
    return labels
