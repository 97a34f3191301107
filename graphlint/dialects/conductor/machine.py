"""Runs of a Conductor workflow, which also accept a step's reply or a for-each's item count as a move."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from graphlint.analysis.evaluation import UNDEFINED
from graphlint.analysis.machine import RunState, SystemMachine
from graphlint.analysis.queries import SystemAnalysis
from graphlint.analysis.successors import AbstractState, Branch
from graphlint.analysis.system import STEP_ERROR, Assign, Block, Effect, Havoc, Transition
from graphlint.model import Move, Refused, Step
from graphlint.source import format_list, quote_value

from .lowering.blocks import LoweredWorkflow
from .model import ERROR_OUTCOMES, MAX_LISTED_ITEMS, Route, Stage


class ConductorMachine(SystemMachine):
    def __init__(
        self,
        lowered: LoweredWorkflow,
        analysis: SystemAnalysis,
        edge_indices: Mapping[Transition | Block, Sequence[int]],
    ) -> None:
        super().__init__(analysis.generator, edge_indices, lambda: analysis.can_reach_limit)
        self._lowered = lowered

    def make_move(self, branch: Branch) -> Move:
        """List the body of a for-each once for each item, and name a route's target whatever its label's suffixes."""
        move, stage = super().make_move(branch), self._lowered.workflow.stages[str(branch.source)]
        if branch.transition and branch.label is not None and branch.label not in ERROR_OUTCOMES:
            route: Route = branch.transition.data
            answer = route.answer[1] if route.answer else route.target
            if answer != branch.label and branch.has_matched:
                move = move._replace(answers=(Step(move.node, answer),))
        if stage.kind != "for_each":
            return move
        is_open = branch.cost > MAX_LISTED_ITEMS or (branch.cost > 1 and self._lowered.is_length_guessed(stage))
        members = (stage.body_id,) * min(branch.cost, MAX_LISTED_ITEMS)
        return move._replace(members=members, repeatable_members=members[:1] if is_open else ())

    def move(self, state: RunState, node: str, label: Any) -> Move:
        """Also accept a reply, an item count, a move past an assumed bound, and `step-error` at any step."""
        if state.abstract_state is None or node != state.node:
            raise Refused(f"{quote_value(node)} is not active")
        stage = self._lowered.workflow.stages[node]
        if label == STEP_ERROR:
            # Where the graph itself causes the failure, the listed branch records the cause.
            branch = self._find_labeled_branch(state.abstract_state, stage, label)
            return self.make_move(branch or Branch(node, label, 0, label))
        if label is not None and not isinstance(label, str):
            return self.make_move(self._apply_reply(state.abstract_state, stage, label))
        if label and (branch := self._find_labeled_branch(state.abstract_state, stage, label)):
            return self.make_move(branch)
        return super().move(state, node, label)

    def _find_labeled_branch(self, state: AbstractState, stage: Stage, label: str) -> Branch | None:
        branches = self.generator.get_branches(state)
        matches = [branch for branch in branches if branch.label == label]
        # The target of a single unconditional route names it too.
        unlabeled = (branch for branch in branches if branch.label is None)
        matches += [branch for branch in unlabeled if branch.transition and branch.transition.data.target == label]
        item_count = label.rpartition(":")[2]
        if not matches and stage.kind == "for_each" and item_count.isdecimal() and len(item_count) < 9:
            branches = self.generator.get_branches(state, self._get_item_effect(stage, int(item_count)))
            matches = [branch for branch in branches if branch.label == label]
        return matches[0] if matches else None

    def _get_item_effect(self, group: Stage, item_count: int) -> Effect:
        effects = (effect for effect in self.system.blocks[group.id].effects if effect.item_count == item_count)
        return next(effects, None) or self._lowered.build_item_effect(group, item_count)

    def _apply_reply(self, state: AbstractState, stage: Stage, reply: Any) -> Branch:
        """Return the one branch that `reply` leaves possible. Raises `Refused` if there are none or several."""
        effect = self.system.blocks[stage.id].effects[0]
        if stage.kind == "for_each":
            item_count = reply.get("count") if isinstance(reply, dict) else reply
            if type(item_count) is not int or item_count < 0:
                raise Refused(f"{quote_value(stage.id)} expects a number of items; got {item_count!r:.80}")
            effect = self._get_item_effect(stage, item_count)
        elif stage.kind == "agent" and not self._lowered.symbols.output_types[stage.id].accepts_value(reply):
            return Branch(stage.id, STEP_ERROR, 0, STEP_ERROR)
        effect = replace(effect, updates=[*effect.updates, *self._build_assignments(stage, effect, reply)])
        candidates = self.generator.get_branches(state, effect)
        # A step that has replied did not fail, unless no other branch is possible.
        branches = [branch for branch in candidates if branch.transition or branch.outcome != STEP_ERROR] or candidates
        labels = list(dict.fromkeys(branch.label for branch in branches))
        if not labels:
            raise Refused(f"this reply of {quote_value(stage.id)} is impossible in this state")
        if len(labels) > 1:
            raise Refused(
                f"this reply of {quote_value(stage.id)} allows {format_list(labels, 'and')}; name one of them"
            )
        return branches[0]

    def _build_assignments(self, stage: Stage, effect: Effect, reply: Any) -> list[Assign]:
        prefix_length, assignments = len(self._lowered.symbols.get_output_path(stage)), []
        for update in effect.updates:
            if isinstance(update, Havoc):
                value = _get_nested_value(reply, self._lowered.compiler.variables[update.variable].path[prefix_length:])
                # The runtime builds the output of the other stages, so their replies may omit fields.
                if value is not UNDEFINED or stage.kind in ("agent", "script", "mcp"):
                    assignments.append(Assign(update.variable, value))
        return assignments


def _get_nested_value(value: Any, keys: Sequence[Any]) -> Any:
    try:
        for key in keys:
            value = value[key]
    except LookupError, TypeError:
        return UNDEFINED
    return value
