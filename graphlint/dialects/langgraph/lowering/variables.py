"""Classifying the state keys that guards read, and converting terms to the expressions of the analysis.

A *counter* is a key that every write either sets to an integer or moves in one direction. A *variable* is a key whose
value is remembered between supersteps. Every other value is *opaque*: it is chosen afresh in each task.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from graphlint.analysis import expressions
from graphlint.analysis.abstraction import Abstraction
from graphlint.analysis.constraints import Condition
from graphlint.analysis.control_flow import ControlFlowGraph
from graphlint.analysis.evaluation import UNDEFINED
from graphlint.analysis.expressions import Expression
from graphlint.analysis.system import Assign, Havoc, Increment, Reset, Update
from graphlint.analysis.value_types import ANY, COMPUTED
from graphlint.model import Assumption, find_reachable
from graphlint.source import quote_value

from ..model import END, START, GraphDefinition, KeyPath
from ..syntax.terms import ORDERINGS, get_provenance, is_none, is_number, list_alternatives, make_operation, walk_terms
from ..syntax.values import (
    ABSENT,
    Constant,
    EnumMember,
    Instance,
    Operation,
    Origin,
    Provenance,
    Record,
    Setting,
    StateRead,
    Unknown,
    Value,
)
from .paths import list_direct_paths, substitute_defaults
from .routes import FALSY, HAVOC, TRUTHY, Route, TaskKey

_FUNCTIONS = {"lower": "lower", "upper": "upper", "strip": "trim", "len": "length"}
_FINAL_COUNT = 10**12  # above every limit


class LinearWrite(NamedTuple):
    """`new = factor * old + offset`."""

    factor: int
    offset: int

    @property
    def advances(self) -> bool:
        return self.factor > 0 and self != (1, 0)


class Counter(NamedTuple):
    """The key's value is `base + direction * count`, where `count` starts at `initial_count` and is never negative."""

    base: int
    direction: int
    initial_count: int


def format_path(path: KeyPath) -> str:
    return ".".join(map(str, path))


def get_linear_write(term: Value, path: KeyPath) -> LinearWrite | None:
    """Return the written `term` as a linear function of the old value at `path`, if it is one."""
    match term:
        case Constant(int(number)) if not isinstance(number, bool):
            return LinearWrite(0, number)
        case Setting():
            return get_linear_write(substitute_defaults(term), path)
        case StateRead() if term.path == path:
            return LinearWrite(1, 0)
        case Operation("default" | "int", (operand, *_)):
            return get_linear_write(operand, path)
        case Operation("+" | "-" as operator, (left_term, right_term)):
            left, right = get_linear_write(left_term, path), get_linear_write(right_term, path)
            sign = 1 if operator == "+" else -1
            if left and right and left.factor + sign * right.factor >= 0:
                return LinearWrite(left.factor + sign * right.factor, left.offset + sign * right.offset)
    return None


def get_target_task(node: str, spawn_count: int) -> TaskKey:
    return TaskKey(node, spawn_count > 0)


def list_target_tasks(route: Route) -> list[TaskKey]:
    targets = (target for target in route.targets if target.node != END and not route.ending)
    return list(dict.fromkeys(get_target_task(target.node, target.spawn_count) for target in targets))


class StateModel:
    def __init__(self, graph: GraphDefinition, routes: Mapping[TaskKey, Sequence[Route]]) -> None:
        self.abstraction = Abstraction()
        self.counters: dict[KeyPath, Counter] = {}
        self.assumptions: dict[Any, Assumption] = {}
        successors = {
            task: list(dict.fromkeys(target for route in task_routes for target in list_target_tasks(route)))
            for task, task_routes in routes.items()
        }
        self.control_flow = ControlFlowGraph(TaskKey(START), successors)
        self._graph, self._routes = graph, routes
        self._variables: dict[KeyPath, expressions.VariableRef] = {}
        self._limit_values: dict[KeyPath, list[Value]] = {}  # of each key that a counter is compared with
        self._initial_values: dict[KeyPath, Value] = {}
        self._initial_limits: dict[KeyPath, list[Value]] = {}  # of a key to which the inputs give several numbers
        self._opaque_terms: dict[Value, expressions.VariableRef] = {}
        self._expressions: dict[Value, Expression] = {}
        self._conditions: dict[tuple[Value, bool], Condition] = {}
        self._writes: dict[KeyPath, list[tuple[Route, Value]]] = {}
        self._readers: dict[KeyPath, set[TaskKey]] = {}
        self._fallbacks: dict[KeyPath, list[Value]] = {}  # the second arguments of `get`
        self._atoms: dict[Value, None] = {}
        self._advanced_counters: set[KeyPath] = set()  # a run can start with a count above `initial_count`
        self._presence_variables: dict[KeyPath, expressions.VariableRef] = {}  # whether a counter has a number yet
        self._collect_usage()
        for path in self._readers:
            self._classify_counter(path)
        self._classify_variables()

    # Classification

    def _collect_usage(self) -> None:
        for task, routes in self._routes.items():
            terms = []
            for route in routes:
                for atom, _ in route.guards:
                    terms.append(atom)
                    self._atoms[atom] = None
                    for path in list_direct_paths(atom):
                        self._readers.setdefault(path, set()).add(task)
                for path, value in route.writes.items():
                    terms.append(value)
                    self._writes.setdefault(path, []).append((route, value))
            for term in walk_terms(terms):
                match term:
                    case Operation("default" | "present", (StateRead(path), *fallbacks)):
                        self._fallbacks.setdefault(path, []).extend(fallbacks or [ABSENT])

    @cached_property
    def _forks(self) -> list[list[TaskKey]]:
        """The groups of tasks that can start together and go separate ways."""
        forks = []
        for task, routes in self._routes.items():
            target_sets = {frozenset(list_target_tasks(route)) for route in routes if not route.ending}
            forks += [list(targets) for targets in target_sets if len(targets) > 1]
            if task.is_sent and len(target_sets) > 1:
                forks.append(list(frozenset[TaskKey]().union(*target_sets)))
        return forks

    @cached_property
    def _presence_tested_paths(self) -> set[KeyPath | None]:
        return set(map(_get_presence_path, walk_terms(self._atoms)))

    def _is_order_dependent(self, path: KeyPath) -> bool:
        """Return whether parallel tasks could write `path` without a conflict, and in an order that matters."""
        is_in_place = len(path) > 1 and any(path in body.trace.mutations for body in self._graph.bodies)
        is_shared = is_in_place or self._graph.schema.is_plain_dict or self._graph.get_reducer(path[0]) == "replace"
        return is_shared and bool(self._forks)

    @cached_property
    def _path_bits(self) -> dict[KeyPath, int]:
        return {path: 1 << index for index, path in enumerate(self._readers)}

    @cached_property
    def _live_paths(self) -> dict[TaskKey, int]:
        """For each task, the `_path_bits` of the keys whose values at its start a guard can read."""
        uses: dict[TaskKey, int] = {}
        kills: dict[TaskKey, int] = {}
        for path, bit in self._path_bits.items():
            for task in self._readers[path]:
                uses[task] = uses.get(task, 0) | bit
            for task in {route.task for route, _ in self._writes.get(path, ())}:
                if all(_is_overwriting(route, path) for route in self._routes[task]):
                    kills[task] = kills.get(task, 0) | bit
        return self.control_flow.compute_liveness(uses, kills)

    def _is_live(self, path: KeyPath, tasks: Iterable[TaskKey]) -> bool:
        return any(self._live_paths[task] & self._path_bits[path] for task in tasks)

    def _is_dead_write(self, route: Route, path: KeyPath) -> bool:
        if self._is_live(path, list_target_tasks(route)):
            return False
        live_forks = [fork for fork in self._forks if self._is_live(path, fork)]
        starts = [task for fork in live_forks for task in fork]
        return route.task not in find_reachable(starts, self.control_flow.successors.__getitem__)

    def _classify_counter(self, path: KeyPath) -> None:
        writes = [(route, self._get_counter_write(value, path)) for route, value in self._writes.get(path, ())]
        advances = [(route, write) for route, write in writes if write and write.advances]
        directions = {1 if write.offset > 0 or write.factor > 1 else -1 for _, write in advances}
        # The number of `Send` tasks is unknown, and with it the sum of their increments.
        if len(directions) != 1 or self._is_order_dependent(path) or any(route.task.is_sent for route, _ in advances):
            return
        if not all(write or self._is_dead_write(route, path) for route, write in writes):
            return
        direction = directions.pop()
        values = [write.offset for _, write in writes if write and not write.factor]
        is_initially_live = self._is_live(path, [TaskKey(START)])
        initial_value = self._find_initial_count(path, direction) if is_initially_live else None
        if initial_value is not None:
            values.append(initial_value)
        elif is_initially_live or not values:
            return
        base = min(0, *values) if direction > 0 else max(values)
        if any(write.factor > 1 and (base < 0 or write.offset < 0) for _, write in advances):
            return
        initial_count = 0 if initial_value is None else direction * (initial_value - base)
        self.counters[path] = Counter(base, direction, initial_count)
        self.abstraction.declare_counter(format_path(path))
        if initial_value is not None:
            self._assume_initial_value(path, f"starts at {initial_value:,}")
            if self._can_start_advanced(path):
                self._advanced_counters.add(path)
            if path in self._presence_tested_paths and any(map(_is_missing, self._list_initial_values(path))):
                self._presence_variables[path] = self.abstraction.declare_variable((*path, ...), COMPUTED)

    def _can_start_advanced(self, path: KeyPath) -> bool:
        """Return whether the inputs give the counter several values, or a checkpointer keeps that of the last run."""
        graph, values = self._graph, self._list_initial_values(path)
        is_omitted = any(ABSENT in _lookup_path(graph_input, path) for graph_input in graph.inputs)
        is_kept = is_omitted or graph.get_reducer(path[0]) == "add"
        numbers = {number for value in values for number in self._list_numbers([value]) or [0]}
        return len(numbers) > 1 or (graph.has_checkpointer and is_kept)

    def _list_overridden_terms(self, term: Value) -> list[Value]:
        """Return `term` for each other value that the module passes for one of its settings."""
        terms = []
        for setting in walk_terms([term]) if self._graph.overrides else ():
            if isinstance(setting, Setting) and isinstance(default := substitute_defaults(setting), Constant):
                passed = self._graph.overrides.get(setting.name, ())
                values = [substitute_defaults(item) for value in passed for item in list_alternatives(value)]
                numbers = {_convert_override(value) for value in values if value is not ABSENT} - {default.value}
                terms += [_replace_term(term, setting, HAVOC if item is None else Constant(item)) for item in numbers]
        return terms

    def _get_counter_write(self, value: Value, path: KeyPath) -> LinearWrite | None:
        if self._list_overridden_terms(value):
            return None
        if value is ABSENT and (numbers := self._list_numbers(self._fallbacks.get(path, ()))):
            return LinearWrite(0, min(numbers))
        return get_linear_write(value, path)

    def _list_numbers(self, values: Sequence[Value]) -> list[int]:
        defaults = map(substitute_defaults, values)
        return [value.value for value in defaults if isinstance(value, Constant) and type(value.value) is int]

    def _find_initial_count(self, path: KeyPath, direction: int) -> int | None:
        """Return the initial value that gives the longest run, among the inputs that were found or the defaults."""
        numbers = []
        for value in self._list_initial_values(path):
            if isinstance(value, Constant) and isinstance(value.value, float):
                return None
            defaults = self._list_numbers([value]) or self._list_numbers(self._fallbacks.get(path, ()))
            if not defaults and direction < 0:
                return None
            if direction < 0 and value is not ABSENT and not self._list_numbers([value]):
                return None
            numbers += defaults or [0]
        return min(numbers) if direction > 0 else max(numbers)

    def _list_initial_values(self, path: KeyPath) -> list[Value]:
        """Return the value at `path` in each input that was found, with the schema's default where it is absent."""
        graph = self._graph
        channel = graph.channels.get(str(path[0]))
        default = (channel and channel.default) or ABSENT
        if default is ABSENT and channel and channel.reducer == "add" and channel.type_name == "int":
            default = Constant(0)
        inputs = graph.inputs if graph.input_schema.can_have(path[0]) else []
        values = [value for graph_input in inputs for value in _lookup_path(graph_input, path)] or [ABSENT]
        defaults = _lookup_path(default, path[1:])
        return [item for value in values for item in (defaults if value is ABSENT else [value])]

    def _assume_initial_value(self, path: KeyPath, description: str) -> None:
        graph = self._graph
        if graph.input_schema.can_have(path[0]):
            cause = "although the input can set it"
        elif graph.has_checkpointer:
            cause = "as it does on a new thread"
        else:
            return
        channel = graph.channels.get(str(path[0]))
        span = (channel.origin if channel else graph.origin).get_span()
        self.assumptions[path] = Assumption(f"{quote_value(format_path(path))} {description}, {cause}", span)

    def _classify_variables(self) -> None:
        for atom in self._atoms:
            paths = list_direct_paths(atom)
            if not self.counters.keys().isdisjoint(paths):
                for path in paths:
                    if path not in self.counters and path not in self._limit_values:
                        self._classify_limit(path)
        for path in self._readers:
            channel = self._graph.channels.get(str(path[0]))
            is_scalar = len(path) == 1 and channel is not None and channel.is_scalar
            has_known_write = any(_is_known_value(value) for _, value in self._writes.get(path, ()))
            is_remembered = is_scalar or has_known_write or path in self._limit_values
            if is_remembered and path not in self.counters and not (len(path) > 1 and self._is_order_dependent(path)):
                self._variables[path] = self.abstraction.declare_variable(path, COMPUTED)

    def _classify_limit(self, path: KeyPath) -> None:
        written = [self._substitute_limit(value) for _, value in self._writes.get(path, ())]
        self._limit_values[path] = [value for value in written if is_number(value)]
        initial_values = self._list_initial_values(path)
        numbers = self._list_numbers(initial_values)
        if len(numbers) == len(initial_values):
            initial_value, description = Constant(max(numbers)), f"is {max(numbers):,}"
            self._initial_limits[path] = [Constant(number) for number in sorted(set(numbers))[:-1]]
        elif set(initial_values) == {ABSENT} and path in self._fallbacks:
            initial_value, description = ABSENT, "is not given"
        else:
            return
        self._initial_values[path] = initial_value
        self._limit_values[path].append(initial_value)
        if self._is_live(path, [TaskKey(START)]):
            self._assume_initial_value(path, description)

    def _substitute_limit(self, value: Value) -> Value:
        return HAVOC if self._list_overridden_terms(value) else substitute_defaults(value)

    # Updates

    def list_initial_updates(self) -> list[Update]:
        updates: list[Update] = [
            Increment(format_path(path), counter.initial_count) for path, counter in self.counters.items()
        ]
        for path, variable in self._variables.items():
            if isinstance(value := self._initial_values.get(path), Constant):
                updates.append(Assign(variable.index, _convert_constant(value)))
        return updates

    def convert_writes(self, route: Route) -> tuple[list[Update], list[tuple[str, int]], list[Condition]]:
        """Return the updates of `route`, its scaled counters, and its postconditions."""
        updates: list[Update] = []
        scaled_counters, postconditions = [], []
        for path, value in route.writes.items():
            if path in self.counters and (write := self._get_counter_write(value, path)):
                counter, name = self.counters[path], format_path(path)
                self._assume_settings(value)
                if presence := self._presence_variables.get(path):
                    updates.append(Assign(presence.index, value is not ABSENT))
                if not write.factor:
                    updates.append(Reset(name, counter.direction * (write.offset - counter.base)))
                    continue
                updates.append(Increment(name, counter.direction * write.offset))
                if write.factor > 1:
                    scaled_counters.append((name, write.factor - 1))
            elif variable := self._variables.get(path):
                if path in self._limit_values and is_number(self._substitute_limit(value)):
                    self._assume_settings(value)
                    value = substitute_defaults(value)
                is_known = isinstance(value, Constant)
                updates.append(Assign(variable.index, _convert_constant(value)) if is_known else Havoc(variable.index))
                if value in (TRUTHY, FALSY):
                    test = variable if value is TRUTHY else expressions.Not(variable)
                    postconditions.append(self.abstraction.build_condition(test))
        return updates, scaled_counters, postconditions

    def _assume_settings(self, term: Value) -> None:
        for setting in walk_terms([term]):
            if not isinstance(setting, Setting):
                continue
            self._assume_settings(setting.default)
            if isinstance(default := setting.default, Constant):
                message = f"{quote_value(setting.name)} keeps its default, {default.value!r}"
                self.assumptions[setting.origin, setting.name] = Assumption(message, setting.origin.get_span())

    # Guards

    def convert_guard(self, atom: Value, is_true: bool) -> Condition:
        if (atom, is_true) not in self._conditions:
            if atom not in self._expressions:
                self._expressions[atom] = self.abstraction.abstract_tree(self._convert_atom(atom))
            expression = self._expressions[atom] if is_true else expressions.Not(self._expressions[atom])
            self._conditions[atom, is_true] = self.abstraction.build_condition(expression)
        return self._conditions[atom, is_true]

    def iter_counter_limits(self, atom: Value) -> Iterator[int]:
        """Yield the numbers that `atom` compares a counter with."""
        paths = list_direct_paths(atom)
        if not isinstance(atom, Operation) or self.counters.keys().isdisjoint(paths):
            return
        for operand in atom.operands if atom.operator in ORDERINGS | {"=="} else ():
            terms = [operand]
            for path in self._limit_values.keys() & set(paths):
                terms = [_substitute_path(term, path, value) for term in terms for value in self._limit_values[path]]
            yield from self._list_numbers(terms)

    def _convert_atom(self, atom: Value) -> Expression:
        """Convert `atom`. A key that a counter is compared with is replaced by each of its known values in turn."""
        paths = list_direct_paths(atom)
        if self.counters.keys().isdisjoint(paths):
            return self._convert_term(atom)
        limit_path = next((path for path in paths if path in self._limit_values and path in self._variables), None)
        if limit_path is None:
            self._assume_settings(atom)
            terms = [substitute_defaults(term) for term in (atom, *self._list_overridden_terms(atom))]
            return self._choose_expression([self._convert_counter_test(term, atom) for term in terms])
        variable, result = self._variables[limit_path], self._get_opaque(atom)
        values = {_convert_constant(value): value for value in self._limit_values[limit_path]}
        for constant, value in values.items():
            if value is not ABSENT:
                test = expressions.Compare(variable, expressions.Constant(constant), "==")
                limits = [value, *self._initial_limits.get(limit_path, ())]
                options = [self._convert_atom(_substitute_path(atom, limit_path, limit)) for limit in limits]
                result = expressions.Conditional(test, self._choose_expression(options), result)
        absent_case = self._convert_atom(_substitute_path(atom, limit_path, ABSENT))
        return expressions.Conditional(expressions.Predicate(variable, "undefined"), absent_case, result)

    def _choose_expression(self, options: list[Expression]) -> Expression:
        """Return an expression that is any one of `options`."""
        result = options[0]
        for option in options[1:]:
            result = expressions.Conditional(self._get_opaque(Unknown(Provenance.DERIVED)), option, result)
        return result

    def _convert_counter_test(self, term: Value, original: Value) -> Expression:
        """The count of an advanced counter is a lower bound, so a test can also have its result at any later count."""
        expression = self._convert_term(term, original)
        paths = [path for path in list_direct_paths(term) if path in self._advanced_counters]
        if not paths or _get_presence_path(term):
            return expression
        final_value = Constant(self.counters[paths[0]].direction * _FINAL_COUNT)
        final_result = _substitute_path(term, paths[0], final_value)
        operator = term.operator if isinstance(term, Operation) else ""
        if operator in ORDERINGS and isinstance(final_result, Constant):
            return self._choose_expression([expression, self._convert_term(final_result)])
        return self._get_opaque(original)

    def _convert_term(self, term: Value, original: Value | None = None) -> Expression:
        convert = self._convert_term
        if presence := self._presence_variables.get(_get_presence_path(term) or ()):
            return presence if getattr(term, "operator", "") == "present" else expressions.Not(presence)
        match term:
            case Constant() if term is not ABSENT:
                return expressions.Constant(_convert_constant(term))
            case StateRead(path) if path in self.counters:
                base, direction, _ = self.counters[path]
                count = expressions.CounterRef(format_path(path))
                is_plain = (base, direction) == (0, 1)
                return (
                    count
                    if is_plain
                    else expressions.Arithmetic(expressions.Constant(base), count, "+-"[direction < 0])
                )
            case StateRead(path) if path in self._variables:
                return self._variables[path]
            case Operation("default" | "present" as operator, (StateRead(path) as subject, *_)) if (
                path in self.counters
            ):
                return convert(subject) if operator == "default" else expressions.TRUE
            case Operation("is", (subject, Constant(None))) if self._is_counter(subject):
                return expressions.FALSE
            case Operation("default", (subject, Constant() as fallback)) if self._is_variable(subject):
                return expressions.Default(convert(subject), convert(fallback))
            case Operation("present", (subject,)) if self._is_variable(subject):
                return expressions.Predicate(convert(subject), "defined")
            case Operation("is", (subject, Constant(None | True | False) as constant)):
                return expressions.Compare(convert(subject), convert(constant), "is")
            case Operation(operator, (left, right)) if operator in ORDERINGS | {"==", "is"}:
                return expressions.Compare(convert(left), convert(right), "==" if operator == "is" else operator)
            case Operation("+" | "-" | "*" as operator, (left, right)):
                return expressions.Arithmetic(convert(left), convert(right), operator)
            case Operation("not", (operand,)):
                return expressions.Not(convert(operand))
            case Operation("bool", (operand,)):
                return expressions.Not(expressions.Not(convert(operand)))
            case Operation("int" | "float", (operand,)) if not self.counters.keys().isdisjoint(
                list_direct_paths(operand)
            ):
                return convert(operand)
            case Operation("len", (operand,)):
                return expressions.FunctionCall(self._get_opaque(operand), "length")
            case Operation(operator, (operand,)) if operator in _FUNCTIONS:
                return expressions.FunctionCall(convert(operand), _FUNCTIONS[operator])
        return self._get_opaque(original or term)

    def _is_variable(self, term: Value) -> bool:
        return isinstance(term, StateRead) and term.path in self._variables

    def _is_counter(self, term: Value) -> bool:
        write = get_linear_write(term, paths[0]) if (paths := list_direct_paths(term)) else None
        return write is not None and paths[0] in self.counters

    def _get_opaque(self, term: Value) -> Expression:
        """Return the variable for `term`. The result of third-party code is free to take any value."""
        if term not in self._opaque_terms:
            is_free = isinstance(term, (Unknown, Operation)) and get_provenance(term) is Provenance.EXTERNAL
            node = expressions.Opaque((), str(len(self._opaque_terms)))
            self._opaque_terms[term] = self.abstraction.make_opaque(
                node, ANY if is_free else COMPUTED, is_volatile=True
            )
        return self._opaque_terms[term]


def _is_overwriting(route: Route, path: KeyPath) -> bool:
    return bool(route.ending) or (path in route.writes and path not in list_direct_paths(route.writes[path]))


def _get_presence_path(term: Value) -> KeyPath | None:
    """Return the key that `term` tests for being present, or for being None."""
    match term:
        case Operation("present", (StateRead(path),)) | Operation("is", (StateRead(path), Constant(None))):
            return path
        case Operation("is", (Operation("default", (StateRead(path), Constant(None))), Constant(None))):
            return path
    return None


def _is_missing(value: Value) -> bool:
    return value is ABSENT or is_none(value)


def _convert_override(value: Value) -> int | None:
    """Return the integer that `value` holds or spells, or None if there is none."""
    number = make_operation("int", [value]) if isinstance(value, Constant) else None
    return number.value if isinstance(number, Constant) else None


def _replace_term(term: Value, old: Value, new: Value) -> Value:
    match term:
        case _ if term is old:
            return new
        case Setting():
            return Setting(_replace_term(term.default, old, new), term.name, term.origin)
        case Operation():
            return Operation(term.operator, tuple(_replace_term(item, old, new) for item in term.operands), term.origin)
    return term


def _is_known_value(value: Value) -> bool:
    return (isinstance(value, Constant) and value is not ABSENT) or value in (TRUTHY, FALSY)


def _convert_constant(constant: Value | None) -> Any:
    assert isinstance(constant, Constant)
    value = constant.value
    if constant is ABSENT:
        return UNDEFINED
    if isinstance(value, str):
        return str.__str__(value)
    return f"<{value}>" if isinstance(value, EnumMember) or not isinstance(value, int | float | None) else value


def _substitute_path(term: Value, path: KeyPath, value: Value) -> Value:
    if isinstance(term, StateRead) and term.path == path:
        return value
    if isinstance(term, Operation) and path in list_direct_paths(term):
        return make_operation(
            term.operator, [_substitute_path(item, path, value) for item in term.operands], term.origin
        )
    return term


def _lookup_path(value: Value, path: KeyPath) -> list[Value]:
    """Return the alternatives of the value at `path` in an input. An input that is not known may omit it."""
    alternatives = list_alternatives(value)
    if not path:
        return alternatives
    entries = [
        item.slots.get(path[0], ABSENT) if isinstance(item, (Record, Instance)) else ABSENT for item in alternatives
    ]
    return [result for entry in entries for result in _lookup_path(entry, path[1:])]


def get_guard_origin(atom: Value) -> Origin | None:
    return atom.origin if isinstance(atom, (Operation, Unknown)) else None
