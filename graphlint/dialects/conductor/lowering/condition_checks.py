"""Checks for parts of a condition that are constant or true by accident. The compiler calls them."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from graphlint.analysis.constraints import Condition
from graphlint.analysis.domains import Variable
from graphlint.analysis.expressions import Expression
from graphlint.source import format_list, quote_value, suggest_name


class ConditionDefect(NamedTuple):
    rule: str
    token: str  # the text that the finding points at
    message: str
    help: str


class CountTest(NamedTuple):
    """A comparison of the run count of `stage_name`, or of the `set` counter at `path`, with a bound."""

    stage_name: str
    path: tuple[Any, ...]
    value: Expression
    condition: Condition


class ConditionChecker:
    """Collects the defects of one condition, and its tests of counts."""

    def __init__(self) -> None:
        self.count_tests: list[CountTest] = []
        self._defects: list[tuple[ConditionDefect, Variable | None]] = []
        self._correctly_compared: set[Variable] = set()

    def list_defects(self) -> list[ConditionDefect]:
        """A type mismatch beside a correct comparison, as in `ok == true or ok == 'true'`, is no defect."""
        defects = (defect for defect, variable in self._defects if variable not in self._correctly_compared)
        return list(dict.fromkeys(defects))

    def _report_constant(self, token: str, message: str, help: str, mismatched: Variable | None = None) -> None:
        self._defects.append((ConditionDefect("constant-condition", token, message, help), mismatched))

    def report_text_outside_braces(self, text: str) -> None:
        message = f"{quote_value(text)} is outside the braces, so the rendered string always counts as true"
        self._report_constant(text, message, "put the whole condition between one {{ and }}")

    def report_unknown_counted_stage(self, name: str, stage_names: Collection[str]) -> None:
        message = f"{quote_value(name)} names no step or group, so its count stays at 0"
        self._report_constant(name, message, suggest_name(name, stage_names, "name a step of this loop"))

    def check_comparison(self, variable: Variable, operator: str, literals: Sequence[Any]) -> None:
        if not variable.is_strictly_typed or operator[0] in "<>" or "is" in operator:
            return
        name, kind, enum = quote_value(variable.path[-1]), variable.value_type.kind, variable.value_type.enum
        is_collection = kind in ("array", "object")
        for literal in (literal for literal in literals if isinstance(literal, (str, int, float))):
            if is_collection or isinstance(literal, str) != (kind == "string"):
                message = f"{name} is of type {quote_value(kind)}, so it never equals {literal!r:.80}"
                help = "write the value without quotes" if isinstance(literal, str) else "put the value in quotes"
                self._report_constant(
                    str(literal), message, "compare its '| length'" if is_collection else help, variable
                )
            elif enum is not None and literal not in variable.enum_values:
                choices = list(map(str, enum))
                help = suggest_name(str(literal), choices, f"write {format_list(choices, 'or')}")
                self._report_constant(str(literal), f"the 'enum' of {name} does not contain {literal!r:.80}", help)
            else:
                self._correctly_compared.add(variable)

    def check_rendered_variable(self, variable: Variable) -> None:
        value_type = variable.value_type
        if not variable.path:
            return
        if value_type.is_nullable:
            state, text = "null", "None"
            help = "add '== true'" if value_type.kind == "boolean" else "test it explicitly, as with 'is not none'"
        elif value_type.kind in ("array", "object"):
            state, text, help = "empty", "[]" if value_type.kind == "array" else "{}", "add '| length > 0'"
        else:
            return
        name = str(variable.path[-1])
        message = f"when {quote_value(name)} is {state} it renders as {quote_value(text)}, which counts as true"
        self._defects.append((ConditionDefect("empty-is-true", name, message, help), None))
