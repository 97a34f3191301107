"""The transitions of the scheduler. A step is one pass of a stage."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from graphlint.model import Edge, Machine, Move, Refused, Vector
from graphlint.source import format_list, quote_value

from .model import Stage
from .syntax.signals import BOOLEAN_SIGNALS, DEFAULT_VALUES, ITERATIONS, SignalValues
from .syntax.truth_table import evaluate_term

# A pass that meets its `until`, or has none, reports the label None.
REPEAT = "repeat"
UNMET = "unmet"  # `until` is false on the last allowed pass, and the next stage starts

COMPLETED, UNCONVERGED, FAILED = "completed", "unconverged", "failed"


class State(NamedTuple):
    stage_index: int
    pass_count: int  # the finished passes of the active stage
    final_counts: Vector[int]  # the passes of each earlier stage, and 0 for the others
    is_unconverged: bool = False


class PipelineMachine(Machine[State]):
    """The data of a move is the signal values of the pass, and its label is the scheduler's decision on them."""

    def __init__(self, stages: Sequence[Stage], edges: Sequence[Edge]) -> None:
        self.stages = stages
        self._index_by_node = {stage.node: index for index, stage in enumerate(stages)}
        self._edge_indices = {(edge.source, edge.label): [index] for index, edge in enumerate(edges) if edge.taken}
        self._end_index = next((index for index, stage in enumerate(stages) if stage.spec.fails), len(stages))
        self._get_pass_moves = lru_cache(maxsize=1 << 16)(self._create_pass_moves)
        self.start = State(0, 0, Vector([0] * len(stages)))

    def _create_pass_moves(self, stage_index: int, pass_number: int) -> Sequence[Move]:
        stage = self.stages[stage_index]
        witnesses = stage.bounds.get_witnesses(pass_number)
        return [_create_move(stage, pass_number, signals) for signals in witnesses if signals is not None]

    def outcome(self, state: State) -> str | None:
        if state.stage_index < self._end_index:
            return None
        if state.stage_index < len(self.stages):
            return FAILED
        return UNCONVERGED if state.is_unconverged else COMPLETED

    def get_error(self, state: State) -> str | None:
        if self.outcome(state) != FAILED:
            return None
        return f"the daemon cannot parse the 'until' of stage {quote_value(self.stages[state.stage_index].node)}"

    def moves(self, state: State) -> Sequence[Move]:
        if state.stage_index == self._end_index:
            return ()
        return self._get_pass_moves(state.stage_index, state.pass_count + 1)

    def move(self, state: State, node: str, label: Any) -> Move:
        """`label` can also be signal values, as a mapping or as `critique.score=3 preview.ok=false`."""
        stage, pass_number = self._get_active_stage(state, node), state.pass_count + 1
        if isinstance(label, Mapping):
            return _create_move(stage, pass_number, _validate_signals(stage, label))
        if isinstance(label, str) and "=" in label:
            return _create_move(stage, pass_number, _validate_signals(stage, _parse_signals(label)))
        if label != REPEAT or not stage.spec.repeats:
            return super().move(state, node, label)
        # At the ceiling the resulting label is `unmet`, because the daemon starts the next stage.
        if (signals := stage.bounds.get_witnesses(pass_number).unmet) is None:
            raise Refused(f"{quote_value(node)} cannot repeat: its 'until' is always true on pass {pass_number}")
        return _create_move(stage, pass_number, signals)

    def apply(self, state: State, move: Move) -> State:
        stage_index, pass_count, final_counts, is_unconverged = state
        if move not in self.moves(state):
            stage = self._get_active_stage(state, move.node)
            signals = self.move(state, move.node, move.label).data if move.data is None else move.data
            move = _create_move(stage, pass_count + 1, signals)
        if move.label == REPEAT:
            return State(stage_index, pass_count + 1, final_counts, is_unconverged)
        final_counts = final_counts.set(stage_index, pass_count + 1)
        return State(stage_index + 1, 0, final_counts, is_unconverged or move.label == UNMET)

    def _get_active_stage(self, state: State, node: str) -> Stage:
        if state.stage_index == self._end_index or self.stages[state.stage_index].node != node:
            raise Refused(f"{quote_value(node)} is not the active stage")
        return self.stages[state.stage_index]

    def key(self, state: State) -> Hashable:
        return state.stage_index, state.pass_count, state.is_unconverged

    def get_signature(self) -> object:
        return [
            (node, spec.repeats, spec.until and spec.until.text, signals, bounds.limit)
            for node, spec, _, _, signals, bounds in self.stages
        ]

    def counters(self, state: State) -> Mapping[str, int]:
        counts = dict(zip(self._index_by_node, state.final_counts, strict=True))
        if state.pass_count:
            counts[self.stages[state.stage_index].node] = state.pass_count
        return counts

    def counter(self, state: State, name: str) -> int:
        index = self._index_by_node[name]
        return state.pass_count if index == state.stage_index else state.final_counts[index]

    def edges_taken(self, state: State, move: Move) -> Iterable[int]:
        return self._edge_indices.get((move.node, move.label), ())


def get_pass_label(stage: Stage, pass_number: int, is_met: bool) -> str | None:
    if is_met:
        return None
    return REPEAT if pass_number < stage.bounds.limit else UNMET


def _create_move(stage: Stage, pass_number: int, signals: SignalValues) -> Move:
    until = stage.spec.until
    is_met = until is None or evaluate_term(until.root, {**DEFAULT_VALUES, **dict(signals), ITERATIONS: pass_number})
    return Move(stage.node, get_pass_label(stage, pass_number, is_met), data=signals)


def _parse_signals(text: str) -> dict[str, object]:
    """Parse assignments `name=value`, separated by whitespace or commas."""
    compact_text = "=".join(part.strip() for part in text.strip().split("="))
    assignments = (item.partition("=") for item in re.split(r"[\s,]+", compact_text))
    return {name: _parse_value(value) for name, _, value in assignments}


def _parse_value(text: str) -> object:
    """Return `text` as a boolean or a number, or unchanged if it is neither."""
    if text in ("true", "false"):
        return text == "true"
    try:
        return float(text)
    except ValueError:
        return text


def _validate_signals(stage: Stage, signals: Mapping[str, Any]) -> SignalValues:
    for name, value in signals.items():
        if name not in stage.emitted_signals:
            emitted = format_list(sorted(stage.emitted_signals)) or "no signal"
            raise Refused(f"{quote_value(stage.node)} cannot report {quote_value(name)}; it emits {emitted}")
        if name in BOOLEAN_SIGNALS and type(value) is not bool:
            raise Refused(f"{quote_value(name)} must be true or false, not {quote_value(value)}")
        if name not in BOOLEAN_SIGNALS and type(value) not in (int, float):
            raise Refused(f"{quote_value(name)} must be a number, not {quote_value(value)}")
    return tuple(signals.items())
