"""Which parts of a sub-workflow can run, given the arguments that are constant in a call."""

import json
from collections.abc import Iterator, Mapping

from graphlint.analysis.evaluation import PREDICATES, UNDEFINED, fold_constants
from graphlint.analysis.expressions import And, Compare, Constant, Default, Expression, FunctionCall, Not, Or, Predicate
from graphlint.model import find_reachable
from graphlint.source import Place

from ..lowering.compiler import convert_filter
from ..lowering.input_reads import INPUT_PATH, InputRead
from ..model import Stage, get_known_string, parse_boolean
from ..syntax.nodes import Body, Filter, IsTest, ListLiteral, PathRead
from .subworkflows import Summary

_ZERO_VALUES: Mapping[str, object] = frozendict(string="", number=0, boolean=False, array=[], object={})


def convert_argument(text: str) -> object:
    """The runtime converts a rendered argument only if it is JSON."""
    try:
        return json.loads(text)
    except ValueError, RecursionError:
        return text


class SpecializedCallee:
    """`arguments` is the `input_mapping` of a call, or the caller's input declarations if `is_forwarding`."""

    def __init__(self, summary: Summary, arguments: Place, is_forwarding: bool) -> None:
        assert summary.workflow is not None
        self._stages = summary.workflow.stages
        self._values = dict(_iter_omitted_inputs(summary.workflow.header["input"], arguments))
        if not is_forwarding:
            self._values.update(_iter_constant_arguments(arguments))
        self._conditions = {template.value.path: template.root for template in summary.input_templates}
        entry = self._stages.get(summary.workflow.entry or "")
        self._reachable_stages = find_reachable([entry], self._iter_successors) if entry else self._stages.values()

    def may_evaluate(self, read: InputRead) -> bool:
        is_reachable = read.stage is None or read.stage in self._reachable_stages
        return is_reachable and all(self._evaluate_truth(guard) is not False for guard in read.guards)

    def _iter_successors(self, stage: Stage) -> Iterator[Stage]:
        for route in stage.routes:
            condition = self._conditions.get(route.when.path) if route.when is not None else None
            truth = self._evaluate_truth(condition) if condition else None
            if truth is not False and route.target in self._stages:
                yield self._stages[route.target]
            if truth:
                return

    def _evaluate_truth(self, node: Expression) -> bool | None:
        """Return None if the constant inputs do not decide `node`."""
        match node:
            case Body() if len(parts := node.list_visible_parts()) == 1:
                return self._evaluate_truth(parts[0])
            case Not(operand):
                truth = self._evaluate_truth(operand)
                return None if truth is None else not truth
            case And() | Or():
                truths, deciding_truth = set(map(self._evaluate_truth, node.operands)), isinstance(node, Or)
                if deciding_truth in truths:
                    return deciding_truth
                return None if None in truths else not deciding_truth
        result = self._substitute_inputs(node)
        return bool(result.value) if isinstance(result, Constant) and result.value is not UNDEFINED else None

    def _substitute_inputs(self, node: Expression) -> Expression:
        match node:
            case PathRead(("workflow", "input", name)) if name in self._values:
                return Constant(self._values[name])
            case Compare(Constant(name), PathRead(path), "in" | "not in") if (
                path == INPUT_PATH and name in self._values
            ):
                return Constant((self._values[name] is UNDEFINED) == (node.operator == "not in"))
        node = node.replace_operands([self._substitute_inputs(operand) for operand in node.operands])
        match node:
            case Filter():
                node = convert_filter(node)
            case IsTest((operand,), name) if name in PREDICATES:
                node = Predicate(operand, name)
            case ListLiteral(items) if all(isinstance(item, Constant) for item in items):
                return Constant([item.value for item in items if isinstance(item, Constant)])
        return fold_constants(node) if isinstance(node, (Compare, Default, FunctionCall, Predicate)) else node


def _iter_omitted_inputs(declarations: Place, arguments: Place) -> Iterator[tuple[str, object]]:
    for name, declaration in declarations.entries():
        if arguments[name].exists:
            continue
        if declaration["default"].value is not None:
            yield name, declaration["default"].value
        elif parse_boolean(declaration["required"], True):
            yield name, UNDEFINED
        else:
            yield name, _ZERO_VALUES.get(declaration["type"].text or "")


def _iter_constant_arguments(mapping: Place) -> Iterator[tuple[str, object]]:
    for name, argument in mapping.entries():
        text = get_known_string(argument)
        if text is not None and "{{" not in text and "{%" not in text:
            yield name, convert_argument(text)
