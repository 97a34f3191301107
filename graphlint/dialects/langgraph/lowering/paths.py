"""Enumerating the paths through a summary by replaying it with each sequence of decisions."""

from collections.abc import Callable, Container, Hashable, Iterator
from functools import cache
from typing import NamedTuple

from ..model import KeyPath
from ..syntax.terms import ORDERINGS, get_provenance, list_alternatives, make_operation, walk_terms
from ..syntax.values import (
    ABSENT,
    SYMBOLIC_TYPES,
    Collection,
    Conditional,
    Constant,
    Instance,
    Operation,
    Provenance,
    Record,
    Setting,
    StateRead,
    Unknown,
    Value,
)

type View = Callable[[KeyPath], Value]  # the value that a function sees at a key path, already resolved
# Operators whose result depends on the value of a state key, and not on something nested in it.
_TRANSPARENT_OPERATORS = (
    ORDERINGS
    | {"==", "is", "not", "bool", "default", "present", "+", "-", "*", "int", "float"}
    | {
        "lower",
        "upper",
        "strip",
    }
)
BOOLEAN_OPERATORS = ORDERINGS | {"==", "is", "not", "bool", "present", "in"}
_MAX_RESOLVED_TEXT_PARTS = 3


class InfeasiblePath(Exception):
    """The decisions so far contradict each other."""


class Decision(NamedTuple):
    atom: Value | None  # None for a choice that no condition describes
    outcome: bool


class _TermSummary(NamedTuple):
    is_relevant: bool
    tests: frozenset[Value]  # incomplete once there are too many


def list_direct_paths(term: Value) -> list[KeyPath]:
    """Return the state keys whose own values `term` depends on."""
    if isinstance(term, StateRead):
        return [term.path]
    if isinstance(term, Operation) and term.operator in _TRANSPARENT_OPERATORS:
        return list(dict.fromkeys(path for operand in term.operands for path in list_direct_paths(operand)))
    return []


def substitute_defaults(term: Value) -> Value:
    """Return `term` with each setting at its default, folded."""
    match term:
        case Setting():
            return substitute_defaults(term.default)
        case Operation():
            return make_operation(term.operator, [substitute_defaults(operand) for operand in term.operands])
        case Conditional() if isinstance(test := substitute_defaults(term.test), Constant):
            return substitute_defaults(term.then if test.value else term.otherwise)
    return term


class PathExplorer:
    """Resolves terms along one path at a time. A resolved term has no conditional, and equal ones are identical.

    A conditional with more than `max_tests` tests, none of which reads one of `relevant_keys`, is not expanded: it may
    take any of its alternatives. With `max_tests` None that holds for every conditional, and no guard is recorded.
    Both only add paths.
    """

    def __init__(self, relevant_keys: Container[Hashable], max_tests: int | None) -> None:
        self.is_coarse = max_tests is None
        self.is_exact = True  # no conditional on this path was left unexpanded
        self.work_count = 0
        self._relevant_keys, self._max_tests = relevant_keys, max_tests
        self._list_alternatives = cache(list_alternatives)
        self._summaries: dict[Value, _TermSummary] = {}
        self.decisions: list[Decision] = []
        self.facts: dict[Value, bool] = {}
        self._script: list[bool] = []
        self._resolved: dict[tuple[Value, View], Value] = {}
        self._canonical: dict[object, Value] = {}

    def iter_paths(self) -> Iterator[None]:
        """Yield once for each path, depth first. The caller replays its function in between."""
        self._script = []
        while True:
            self.decisions, self.facts, self._resolved = [], {}, {}
            self.is_exact = not self.is_coarse
            yield
            outcomes = [decision.outcome for decision in self.decisions]
            while outcomes and not outcomes[-1]:
                outcomes.pop()
            if not outcomes:
                return
            self._script = [*outcomes[:-1], False]

    def _take_decision(self, atom: Value | None) -> bool:
        index = len(self.decisions)
        self.decisions.append(Decision(atom, self._script[index] if index < len(self._script) else True))
        return self.decisions[-1].outcome

    def choose_option[T](self, options: list[T]) -> T:
        """Return any of `options`. Bisection keeps the number of decisions logarithmic."""
        while len(options) > 1:
            middle = len(options) // 2
            options = options[:middle] if self._take_decision(None) else options[middle:]
        return options[0]

    def get_unknown(self, key: Hashable, provenance: Provenance = Provenance.DERIVED) -> Value:
        return self._canonical.setdefault(("unknown", key), Unknown(provenance))

    def get_state_read(self, path: KeyPath) -> Value:
        return self._canonical.setdefault(("state", path), StateRead(path))

    def build_operation(self, name: str, operands: list[Value], original: Operation | None = None) -> Value:
        """Return the canonical term for `name` applied to the resolved `operands`."""
        keys = [(type(item.value), item.value) if isinstance(item, Constant) else item for item in operands]
        key = name, *keys
        if key not in self._canonical:
            self._canonical[key] = make_operation(name, operands, original.origin if original else None)
        return self._canonical[key]

    def decide_atom(self, atom: Value) -> bool:
        """Return the truth value of the resolved term `atom` on this path."""
        match atom:
            case Constant():
                return atom is not ABSENT and bool(atom.value)
            case Operation("not", (operand,)):
                return not self.decide_atom(operand)
            case Operation("bool", (operand,)):
                return self.decide_atom(operand)
            case Operation("concat", parts) if any(isinstance(part, Constant) and part.value for part in parts):
                return True
            case Collection() if atom.allocation.task and not atom.items:
                return False
            case Collection() | Record() | Instance():
                atom = self.get_unknown(atom)
            case _ if not isinstance(atom, SYMBOLIC_TYPES):
                return True
        if atom not in self.facts:
            self.facts[atom] = self._take_decision(None if self.is_coarse else atom)
        return self.facts[atom]

    def _summarize_term(self, term: Value) -> _TermSummary:
        if isinstance(term, StateRead):
            return _TermSummary(bool(term.path) and term.path[0] in self._relevant_keys, frozenset())
        if not isinstance(term, (Conditional, Operation)):
            return _TermSummary(False, frozenset())
        if term not in self._summaries:
            children = (term.test, term.then, term.otherwise) if isinstance(term, Conditional) else term.operands
            summaries = list(map(self._summarize_term, children))
            tests = frozenset([term.test] if isinstance(term, Conditional) else ())
            for summary in summaries:
                if len(tests) <= (self._max_tests or 0):
                    tests |= summary.tests
            self._summaries[term] = _TermSummary(any(summary.is_relevant for summary in summaries), tests)
        return self._summaries[term]

    def is_relevant(self, term: Value) -> bool:
        return not self.is_coarse and self._summarize_term(term).is_relevant

    def _is_expanded(self, term: Conditional) -> bool:
        if self._max_tests is None:
            return False
        summary = self._summarize_term(term)
        return summary.is_relevant or len(summary.tests) <= self._max_tests

    def _choose_alternative(self, term: Conditional) -> Value:
        """Return any alternative of `term`. Those of which nothing is known count as one."""
        self.is_exact = False
        options: dict[object, Value] = {}
        for value in self._list_alternatives(term):
            is_text = isinstance(value, Operation) and value.operator == "concat"
            if isinstance(value, (Unknown, Operation)) and not is_text and not self.is_relevant(value):
                provenance = max(get_provenance(value), Provenance.DERIVED)
                options[provenance] = self.get_unknown((term, provenance), provenance)
            else:
                options.setdefault((type(value.value), value.value) if isinstance(value, Constant) else value, value)
        return self.choose_option(list(options.values()))

    def test_term(self, term: Value, view: View) -> bool:
        if isinstance(term, Conditional) and not self._is_expanded(term):
            self.is_exact = False
            return self.decide_atom(self.get_unknown(("test", term)))
        return self.decide_atom(self.resolve_term(term, view))

    def resolve_term(self, term: Value, view: View) -> Value:
        if not isinstance(term, (StateRead, Conditional, Operation)):
            return term
        if (term, view) not in self._resolved:
            self._resolved[term, view] = self._compute_resolution(term, view)
        return self._resolved[term, view]

    def _compute_resolution(self, term: Value, view: View) -> Value:
        while isinstance(term, Conditional):
            self.work_count += 1
            if self._is_expanded(term):
                term = term.then if self.test_term(term.test, view) else term.otherwise
            else:
                term = self._choose_alternative(term)
        if isinstance(term, StateRead):
            return view(term.path)
        if not isinstance(term, Operation) or term.operator == "mutated":
            return term
        if term.operator == "concat" and len(term.operands) > _MAX_RESOLVED_TEXT_PARTS:
            return term
        operands = list(term.operands)
        if term.operator in ORDERINGS or term.operator == "==":
            operands = [self._merge_settings(operand) for operand in operands]
        first = self.resolve_term(operands[0], view)
        if term.operator == "default" and not isinstance(first, SYMBOLIC_TYPES) and first is not ABSENT:
            return first
        operands = [first, *(self.resolve_term(operand, view) for operand in operands[1:])]
        match term.operator, operands:
            case "item" | "attribute", [Record() | Instance() as container, Constant(key)]:
                return self.lookup_key(container, key, view)
            case "item" | "attribute", [StateRead(path), Constant(str(key))]:
                return self.get_state_read((*path, key))
        return self.build_operation(term.operator, operands, term)

    def _merge_settings(self, operand: Value) -> Value:
        """Turn a limit that is computed from settings alone, such as `maximum or 3`, into one setting."""
        if not isinstance(operand, (Conditional, Operation)):
            return operand
        if ("settings", operand) not in self._canonical:
            settings = [term for term in walk_terms([operand]) if isinstance(term, Setting)]
            default = substitute_defaults(operand) if settings else None
            is_number = isinstance(default, Constant) and type(default.value) in (int, float)
            merged = Setting(operand, settings[0].name, settings[0].origin) if is_number else operand
            self._canonical["settings", operand] = merged
        return self._canonical["settings", operand]

    def lookup_key(self, container: Value, key: Hashable, view: View) -> Value:
        """Return the resolved value of `key` in the resolved `container`, which may be `ABSENT`."""
        if isinstance(container, StateRead):
            return self.get_state_read((*container.path, key))
        if not isinstance(container, (Record, Instance)) or container.is_volatile or key in container.volatile_keys:
            return ABSENT if container is ABSENT else self.get_unknown((container, key))
        if key in container.slots:
            return self.resolve_term(container.slots[key], view)
        if isinstance(container, Instance):
            return self.get_unknown((container, key))
        rest = container.rest
        while isinstance(rest, Conditional):
            if not self._is_expanded(rest):
                rest = self._choose_alternative(rest)
            else:
                rest = rest.then if self.test_term(rest.test, view) else rest.otherwise
        if isinstance(rest, StateRead):
            return view((*rest.path, key))
        return ABSENT if rest is ABSENT else self.get_unknown((rest, key))
