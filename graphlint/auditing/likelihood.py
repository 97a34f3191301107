"""The move probabilities of one node that make its observed choices most likely.

An estimate uses a stated probability as it is, gives the rest to the open moves that have none, and renormalises if
there are none such. So when a bound closes a move, who gains its share depends on which moves are left unstated.
Each such set is a model. Every model is fitted, and the Bayesian information criterion selects one.

A choice whose move was not recorded has several possible labels. Expectation maximisation divides it among them in
proportion to their current probabilities.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from graphlint.estimate.probabilities import share_probabilities

from .matching import Choice

_MAX_ITERATIONS = 300
_TOLERANCE = 1e-9
_MAX_EXHAUSTIVE_LABELS = 6
_MAX_SELECTED_LABELS = 24
_MIN_WEIGHT = 1e-9
# The gain in log-likelihood that justifies equal shares for two moves that the runs tell apart.
_EQUAL_SHARE_MARGIN = 3.0

type Label = str | None
type Weights = Mapping[Label, float]  # the stated probabilities
type Counts = Mapping[tuple[Label, ...], Mapping[Label, float]]  # how often each label was taken, by open labels


class ChoiceModel:
    """`choices` are those of one node, each with the number of times that it was observed."""

    def __init__(self, choices: Mapping[Choice, int], has_routing: bool) -> None:
        self._choices, self._has_routing = choices, has_routing
        self._open_sets = list(dict.fromkeys(choice.open_labels for choice in choices))
        self.labels = list(dict.fromkeys(label for labels in self._open_sets for label in labels))

    def fit_weights(self) -> Weights:
        best_weights = self._fit_model(frozenset())
        best_likelihood = self._compute_log_likelihood(best_weights)
        parameter_penalty = math.log(sum(self._choices.values())) / 2
        best_score = best_likelihood - parameter_penalty * (len(self.labels) - 1)
        for unstated in self._iter_unstated_sets():
            weights = self._fit_model(unstated)
            likelihood = self._compute_log_likelihood(weights)
            score = likelihood - parameter_penalty * len(weights)
            shares_equally = any(len(unstated.intersection(labels)) > 1 for labels in self._open_sets)
            if score > best_score + 1e-3 and (not shares_equally or likelihood > best_likelihood + _EQUAL_SHARE_MARGIN):
                best_weights, best_likelihood, best_score = weights, likelihood, score
        return best_weights

    def count_labels(self, weights: Weights | None) -> Counts:
        """Return the expected counts under `weights`, or under the default shares if it is None."""
        counts: dict[tuple[Label, ...], dict[Label, float]] = {
            labels: dict.fromkeys(labels, 0.0) for labels in self._open_sets
        }
        probabilities = self._compute_probabilities(weights or {})
        for choice, count in self._choices.items():
            shares = {label: probabilities[choice.open_labels][label] + _MIN_WEIGHT for label in choice.labels}
            total = math.fsum(shares.values())
            for label, share in shares.items():
                counts[choice.open_labels][label] += count * share / total
        return counts

    def _iter_unstated_sets(self) -> Iterator[frozenset[Label]]:
        # With one set of open moves, stating every probability fits exactly.
        if len(self._open_sets) == 1 or len(self.labels) > _MAX_SELECTED_LABELS:
            return
        max_size = len(self.labels) - 1 if len(self.labels) <= _MAX_EXHAUSTIVE_LABELS else 1
        for size in range(1, max_size + 1):
            yield from map(frozenset, combinations(self.labels, size))

    def _compute_probabilities(self, weights: Weights) -> Counts:
        probabilities = {}
        for labels in self._open_sets:
            shares = share_probabilities(labels, [weights.get(label) for label in labels], self._has_routing)
            probabilities[labels] = dict(zip(labels, shares, strict=True))
        return probabilities

    def _compute_log_likelihood(self, weights: Weights) -> float:
        probabilities = self._compute_probabilities(weights)
        likelihood = 0.0
        for choice, count in self._choices.items():
            probability = math.fsum(probabilities[choice.open_labels][label] for label in choice.labels)
            likelihood += count * math.log(probability) if probability > 0 else -math.inf
        return likelihood

    def _fit_model(self, unstated: frozenset[Label]) -> Weights:
        weights: Weights | None = None
        for _ in range(_MAX_ITERATIONS):
            counts = self.count_labels(weights)
            if unstated:
                updated = _compute_frequencies(counts, unstated)
            else:
                updated = _update_renormalised(counts, weights or dict.fromkeys(self.labels, 1.0))
            if weights is not None and all(abs(updated[label] - weights[label]) < _TOLERANCE for label in updated):
                break
            weights = updated
        return updated


def _compute_frequencies(counts: Counts, unstated: frozenset[Label]) -> Weights:
    """Return each stated label's frequency over the choices that use its probability as it is, if there are any."""
    frequencies = {}
    for label in dict.fromkeys(label for labels in counts for label in labels if label not in unstated):
        open_sets = [labels for labels in counts if label in labels]
        open_sets = [labels for labels in open_sets if not unstated.isdisjoint(labels)] or open_sets
        open_count = sum(sum(counts[labels].values()) for labels in open_sets)
        frequencies[label] = sum(counts[labels][label] for labels in open_sets) / open_count
    return frequencies


def _update_renormalised(counts: Counts, weights: Weights) -> Weights:
    """Return `weights` after one minorise-maximise step for Luce's choice model, scaled so that no sum exceeds 1."""
    taken_counts: Counter[Label] = Counter()
    exposures: Counter[Label] = Counter()
    for labels, label_counts in counts.items():
        taken_counts.update(label_counts)
        exposure = sum(label_counts.values()) / _sum_weights(weights, labels)
        exposures.update(dict.fromkeys(labels, exposure))
    updated = {label: taken_counts[label] / exposures[label] for label in weights}
    scale = max(_sum_weights(updated, labels) for labels in counts)
    return {label: weight / scale for label, weight in updated.items()}


def _sum_weights(weights: Weights, labels: Sequence[Label]) -> float:
    return math.fsum(weights[label] for label in labels)
