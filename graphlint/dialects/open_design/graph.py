"""The effective pipeline of a manifest as a `Graph`."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from graphlint.model import Assumption, Bound, Edge, File, Graph, Node, Problem, Proof, Step
from graphlint.source import Place, format_count, format_list, quote_value

from .diagnostics import ConditionDefects, ManifestFields, find_condition_defects
from .machine import REPEAT, UNMET, PipelineMachine
from .model import MAX_SCORE, MIN_SCORE, Stage
from .parser import get_task_kind, is_media_plugin, parse_pipeline
from .proof import depends_on_score_range, find_run, list_running_stages, prove_pipeline

_MAX_SUMMARY_SURFACES = 3
_SCORE_RANGE = f"from {MIN_SCORE} to {MAX_SCORE}"


class Pipeline(Graph):
    """No stage is a gate, because the scheduler never waits for the answer to a surface."""

    noun = "stage"

    def __init__(self, file: File, root: Place) -> None:
        super().__init__(file, root["name"].text or file.path.stem, root["name"])
        self.od = root["od"]
        self.ceiling: int = max(1, file.options["ceiling"])
        self.stages, self.surfaces = parse_pipeline(root, self.ceiling)
        self.declared_stages = [stage for stage in self.stages if stage.origin == "declared"]
        self.is_inherited = bool(self.stages) and not self.declared_stages
        self.conditions = [(stage, stage.spec.until) for stage in self.declared_stages if stage.spec.until]
        self.running_stages = list_running_stages(self.stages)
        self.failing_stage = next((stage for stage in self.stages if stage.spec.fails), None)
        self.fields = ManifestFields(self, root, self.stages)
        for index, stage in enumerate(self.stages):
            self.nodes.append(self._create_node(stage))
            self.edges += self._create_edges(index)
            if stage.spec.repeats and stage.spec.until and stage.spec.is_analyzable:
                self.bounds.append(_create_bound(stage, stage.spec.until.text))
        self.assumptions += self._list_assumptions()

    @cached_property
    def condition_defects(self) -> Mapping[str, ConditionDefects]:
        """By the node of each stage in `conditions`."""
        get_defects = cache(find_condition_defects)
        return {stage.node: get_defects(until, self.ceiling) for stage, until in self.conditions}

    def _create_node(self, stage: Stage) -> Node:
        summary = ", ".join(stage.spec.atoms)
        if surfaces := self.surfaces.get(stage.spec.id):
            summary += f"; shows {', '.join(surface.id for surface in surfaces[:_MAX_SUMMARY_SURFACES])}"
        return Node(stage.node, stage.get_place("id"), implicit=stage.origin != "declared", summary=summary)

    def _create_edges(self, index: int) -> Iterator[Edge]:
        stage, is_running = self.stages[index], index < len(self.running_stages)
        node, bounds = stage.node, stage.bounds
        if stage.spec.repeats:
            condition = f"until {''.join(stage.spec.until.text.split())}" if stage.spec.until else ""
            is_taken = is_running and bounds.max_passes > 1
            yield Edge(node, node, stage.get_place("repeat"), REPEAT, taken=is_taken, condition=condition)
        if index + 1 < len(self.stages):
            successor = self.stages[index + 1]
            yield Edge(node, successor.node, successor.get_place("id"), taken=is_running and bounds.can_converge)
            if bounds.can_exhaust_limit:
                yield Edge(node, successor.node, stage.get_place("until"), UNMET, taken=is_running)

    def _list_assumptions(self) -> Iterator[Assumption]:
        if self.is_inherited:
            order = " > ".join(stage.node for stage in self.stages)
            yield Assumption(f"the pipeline inherited for {get_task_kind(self.od)} is {order}", self.stages[0].place)
        for stage in self.stages:
            if stage.origin == "floor":
                yield Assumption(f"the daemon's quality floor adds the stage {quote_value(stage.node)}", stage.place)
        if loop := next((stage for stage in self.running_stages if stage.spec.repeats), None):
            yield Assumption(f"the ceiling, OD_MAX_DEVLOOP_ITERATIONS, is {self.ceiling:,}", loop.get_place("repeat"))
            message = f"the signals of each pass are independent, and a score is {_SCORE_RANGE}"
            yield Assumption(message, loop.get_place("atoms"))
        if failing := self.failing_stage:
            message = f"the daemon refuses the 'until' of {quote_value(failing.node)}, and ends the pipeline there"
            yield Assumption(message, failing.get_place("until"))

    def build_machine(self) -> PipelineMachine:
        return PipelineMachine(self.stages, self.edges)

    def closed_form(self) -> Proof:
        details = {
            "min_steps": sum(stage.bounds.min_passes for stage in self.running_stages),
            "max_steps_rewritten": self._max_steps_rewritten,
            "ceiling": self.ceiling,
            "surfaces": [surface.id for surface in self.surfaces[None]],
            "stages": [self._describe_stage(stage) for stage in self.stages],
        }
        remark = "; ".join(self._list_remarks())
        return prove_pipeline(self.stages)._replace(remark=remark, details=details, guess=self._describe_guess())

    @cached_property
    def _max_steps_rewritten(self) -> int | None:
        """The worst case of a pipeline that fails only on groups and bare booleans, once they are rewritten."""
        if self.failing_stage and all(stage.spec.is_analyzable for stage in self.stages):
            return sum(stage.bounds.max_passes for stage in self.stages)
        return None

    def _describe_guess(self) -> str:
        """Return the behavior that the worst case depends on and a daemon does not guarantee, or ""."""
        if self.failing_stage and self._max_steps_rewritten is not None:
            return (
                f"the daemon rejects the 'until' of {quote_value(self.failing_stage.node)}, which some versions accept"
            )
        if self.is_inherited and is_media_plugin(self.od):
            return "the daemon reduces the pipeline of a media plugin to 'generate', which some versions do not"
        if stage := next(filter(depends_on_score_range, self.running_stages), None):
            return f"{quote_value(stage.node)} reports scores {_SCORE_RANGE}, which the daemon does not enforce"
        return ""

    def _describe_stage(self, stage: Stage) -> dict[str, Any]:
        return {
            "id": stage.node,
            "origin": stage.origin,
            "min_passes": stage.bounds.min_passes if stage.spec.is_analyzable else None,
            "max_passes": stage.bounds.max_passes if stage.spec.is_analyzable else None,
            # With a duplicate id, only the first stage lists the surfaces.
            "surfaces": [surface.id for surface in self.surfaces.get(stage.node, ())],
        }

    def _list_remarks(self) -> Iterator[str]:
        if not self.stages:
            yield "no pipeline"
        if self.is_inherited:
            yield f"inherits the {get_task_kind(self.od)} pipeline"
        if added_nodes := [stage.node for stage in self.stages if stage.origin == "floor"]:
            yield f"the daemon adds {format_list(added_nodes)}"
        if self.failing_stage:
            remark = f"fails on reaching {quote_value(self.failing_stage.node)}"
            if self._max_steps_rewritten is not None:
                remark += f" (at most {self._max_steps_rewritten:,} once its 'until' is rewritten)"
            yield remark

    def search_run(self, to: str, avoiding: Collection[str]) -> Sequence[Step] | None:
        return find_run(self.stages, to, avoiding)

    def explain_unreached(self, proof: Proof) -> Sequence[Problem]:
        # A stage is unreachable only after one that fails, which has its own finding.
        return ()


def _create_bound(stage: Stage, until_text: str) -> Bound:
    max_passes = stage.bounds.max_passes
    cause = "by the ceiling, until" if stage.bounds.can_exhaust_limit else "until"
    description = (
        f"{quote_value(stage.node)} makes at most {format_count(max_passes, 'pass', 'passes')}, {cause} {until_text}"
    )
    # The last pass does not report `repeat`.
    return Bound(stage.node, REPEAT, stage.node, max_passes - 1, stage.get_place("until"), description)
