"""The parts of a stored output that can be absent: optional fields, failed members and the text of a gate option."""

from typing import Literal, NamedTuple

from graphlint.analysis.expressions import And, Compare, Constant, Expression, Not, join_operands
from graphlint.source import format_list, quote_value

from ..model import GATE_INPUT, Route, Stage
from ..syntax.nodes import IsTest, ListLiteral, Path, PathRead
from .symbols import RenderContext, SymbolTable


class OptionalValue(NamedTuple):
    path: Path
    absence: Expression  # not compiled
    cause: str
    kind: Literal["field", "member", "answer"]


def find_optional_value(symbols: SymbolTable, path: Path, context: RenderContext) -> OptionalValue | None:
    """Return the shortest prefix of `path` that can be undefined although its stage has run."""
    stage, value_type = symbols.workflow.stages.get(path[0]), symbols.get_type(path[:1])
    if stage is None:
        return None
    if stage.kind == "human_gate" and path[1:3] == ("output", GATE_INPUT) and len(path) > 3:
        return _find_missing_answer(symbols, stage, path[:4], context)
    for length, key in enumerate(path[1:], 2):
        if key not in value_type.fields:
            break
        value_type, prefix = value_type.fields[key], path[:length]
        if value_type.is_optional:
            absence = IsTest((PathRead(prefix),), "undefined")
            if stage.kind == "parallel" and length == 3:
                cause = f"{quote_value(key)} has {'failed' if path[1] == 'outputs' else 'succeeded'}"
                return OptionalValue(prefix, absence, cause, "member")
            return OptionalValue(prefix, absence, "the reply omits this optional field", "field")
    return None


def _find_missing_answer(symbols: SymbolTable, gate: Stage, path: Path, context: RenderContext) -> OptionalValue | None:
    options = [route for route in gate.routes if route.answer and route.definition["prompt_for"].value != path[-1]]
    options = [route for route in options if _may_lead_to(symbols, gate, route, context)]
    if not options:
        return None
    values = [route.answer[1] for route in options if route.answer]
    selected = PathRead((*path[:2], "selected"))
    # The other two terms let a test of the key, or of the whole mapping, exclude the failure.
    terms: list[Expression] = [Compare(selected, ListLiteral(tuple(map(Constant, values))), "in")]
    terms.append(IsTest((PathRead(path),), "undefined"))
    if not any(route.definition["prompt_for"].text for route in options):
        terms.append(Not(PathRead(path[:3])))
    cause = f"the answer is {format_list(values, 'or')}, which has no 'prompt_for: {path[-1]}'"
    return OptionalValue(path, join_operands(And, terms), cause, "answer")


def _may_lead_to(symbols: SymbolTable, gate: Stage, option: Route, context: RenderContext) -> bool:
    """Over-approximate whether `option` can be the latest answer of `gate` in `context`."""
    if context.stage is gate and context.has_finished:
        return option.target not in symbols.workflow.stages
    if option.target not in symbols.workflow.stages:
        return False
    target, reader = str(option.target), context.stage.id
    return target == reader or symbols.control_flow.may_run_between(gate.id, [target], reader)
