"""Constant evaluation of expressions. Whatever depends on run time becomes an `UnknownValue`."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

from tree_sitter import Node

from graphlint.source import MAX_DEPTH, MAX_VALUES, SourceError, quote_value

from ..values import is_number, to_number
from . import library
from .functions import bind_pattern, create_frame, evaluate_body
from .module import Binding, Module, Site
from .nodes import (
    ANY_KEY,
    FUNCTION_TYPES,
    get_field,
    get_field_or_self,
    has_token,
    list_children,
    unescape_string,
    unwrap_expression,
)
from .points_to import ESCAPE, EXPORT_ESCAPE, PUSH, REGISTER, REORDER, Mutations
from .project import ExternalName, Project
from .terms import (
    UNDEFINED,
    Closure,
    Frame,
    Record,
    Term,
    UnorderedArray,
    apply_operator,
    concatenate_arrays,
    create_unknown,
    derive_unknown,
    is_closed_array,
    is_nullish,
    is_truthy,
    normalize_number,
    to_string,
)

_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": UNDEFINED}
_UNSUPPORTED_REASONS = {"await_expression": "it is awaited", "new_expression": "it is created with 'new'"}
# The reason and the help, by kind of mutation.
_MUTATION_MESSAGES = {
    ESCAPE: (
        "it is passed here to code that is not read, which may modify it",
        "pass a copy, as in 'JSON.parse(JSON.stringify(graph))'",
    ),
    EXPORT_ESCAPE: (
        "it is exported, and a file of the project that is not read may modify it",
        "make each import resolve to a valid TypeScript file, by a relative path or the 'paths' of 'tsconfig.json'",
    ),
    REORDER: ("its array is reordered here", "reorder a copy, as with 'toSorted'"),
}
_ASSIGNMENT_MESSAGE = "it is modified here after its definition", "write the final value in the definition"
_CHARACTERS_PER_STEP = 64


class Evaluator:
    """Invariant: a known value holds at every point of the program.

    Each literal and call has its mutated parts replaced by unknowns as soon as it is evaluated, and a variable that
    is reassigned is unknown, so the order of statements is irrelevant.
    """

    def __init__(self, project: Project, mutations: Mutations) -> None:
        self.project = project
        self.root_frame = Frame()
        self._mutations = mutations
        self.allocation_ids: set[int] = set()  # of the nodes whose mutations the results depend on
        self._depth = 0
        # A few lines can describe a huge value, so the work is limited in proportion to the source.
        self.remaining_steps = MAX_VALUES + len(project.entry.source.text)

    def evaluate_node(self, module: Module, node: Node, frame: Frame) -> Term:
        node = unwrap_expression(node)
        self.remaining_steps -= 1
        if self.remaining_steps < 0:
            message = f"evaluating this file's graphs takes more than {MAX_VALUES:,} steps"
            raise SourceError(
                module.get_span(node).get_first_line(), message, "simplify the graph, or exclude the file"
            )
        if self._depth >= MAX_DEPTH:
            return create_unknown(f"it is nested more than {MAX_DEPTH} deep", module, node)
        if node.id in frame.results:
            return frame.results[node.id]
        node_type = node.type
        if node_type in _CONSTANTS:
            return Term(_CONSTANTS[node_type], module, node)
        if node_type in FUNCTION_TYPES:
            return Term(Closure(module.functions[node.id], frame), module, node)
        if node_type not in _EVALUATORS:
            reason = _UNSUPPORTED_REASONS.get(node_type, "this kind of expression is not evaluated")
            return create_unknown(reason, module, node)
        self._depth += 1
        term = self.apply_mutations(_EVALUATORS[node_type](self, module, node, frame), node)
        self._depth -= 1
        if node_type in ("object", "call_expression"):
            frame.results[node.id] = term
        return term

    def apply_mutations(self, term: Term, allocation: Node) -> Term:
        """Return `term` without the parts that may be mutated after the node `allocation` has created it."""
        self.allocation_ids.add(allocation.id)
        if allocation.id not in self._mutations:
            return term
        for key, unsorted_sites in sorted(self._mutations[allocation.id].items(), reverse=True):
            value, sites = term.value, sorted(unsorted_sites, key=Site.get_sort_key)
            reason, help = _MUTATION_MESSAGES.get(key, _ASSIGNMENT_MESSAGE)
            unknown = create_unknown(reason, *sites[0], help=help, is_mutated=True)
            affects_all_keys = key in (ANY_KEY, ESCAPE, EXPORT_ESCAPE)
            if isinstance(value, list) and key == REGISTER:
                term = term.with_value([*value, *self._list_registered_handles(sites)])
            elif isinstance(value, list) and key == PUSH:
                term = term.with_value(concatenate_arrays([term, unknown], term))
            elif is_closed_array(value) and key == REORDER:
                term = term.with_value(UnorderedArray(value, unknown))
            elif isinstance(value, list) and key != REORDER:
                term = unknown
            elif isinstance(value, Record) and affects_all_keys:
                # A field that is already unknown keeps its own reason.
                fields = {
                    name: derive_unknown(old) if old.is_unknown else unknown for name, old in value.fields.items()
                }
                term = term.with_value(Record(fields, value.key_sites, unknown))
            elif isinstance(value, Record) and key not in (PUSH, REGISTER, REORDER):
                term = term.with_value(Record({**value.fields, key: unknown}, value.key_sites, value.unknown))
        return term

    def _list_registered_handles(self, calls: list[Site]) -> list[Term]:
        return [
            library.get_registry_handle(entry)
            for module, call in calls
            for entry in self.evaluate_items(module, get_field(call, "arguments"), self.root_frame)
        ]

    def _evaluate_number(self, module: Module, node: Node, frame: Frame) -> Term:
        text = module.get_text(node).replace("_", "")
        if text.endswith("n"):
            return create_unknown("it is a BigInt", module, node)
        return Term(normalize_number(to_number(text)), module, node)

    def _evaluate_string(self, module: Module, node: Node, frame: Frame) -> Term:
        return Term(unescape_string(module.get_name(node)), module, node)

    def _evaluate_as_string(self, module: Module, node: Node, frame: Frame) -> str | Term:
        """Return the string form of `node`, or the unknown term that hides it."""
        term = self.evaluate_node(module, node, frame)
        if (text := to_string(term.value)) is not None:
            return text
        return derive_unknown(term) if term.is_unknown else create_unknown("it is not a string", module, node)

    def _evaluate_template(self, module: Module, node: Node, frame: Frame) -> Term:
        fragments = []
        for child in node.named_children:
            if child.type != "template_substitution":
                fragments.append(module.get_text(child))
                continue
            text = self._evaluate_as_string(module, list_children(child)[0], frame)
            if isinstance(text, Term):
                return text
            self.remaining_steps -= len(text) // _CHARACTERS_PER_STEP
            fragments.append(text.replace("\\", "\\\\"))
        return Term(unescape_string("".join(fragments)), module, node)

    def evaluate_items(self, module: Module, node: Node, frame: Frame) -> list[Term]:
        """Return the items of an array literal, or the arguments of a call."""
        site, arrays = Term(None, module, node), []
        for child in list_children(node):
            if child.type == "spread_element":
                array = self.evaluate_node(module, list_children(child)[0], frame)
                if isinstance(array.value, list):
                    self.remaining_steps -= len(array.value)
            else:
                array = site.with_value([self.evaluate_node(module, child, frame)])
            arrays.append(array)
        return concatenate_arrays(arrays, site)

    def _evaluate_array(self, module: Module, node: Node, frame: Frame) -> Term:
        token_types = (child.type for child in node.children if not child.is_extra)
        if any(previous in ("[", ",") and current == "," for previous, current in pairwise(token_types)):
            return create_unknown("it is a sparse array", module, node)
        return Term(self.evaluate_items(module, node, frame), module, node)

    def evaluate_key(self, module: Module, node: Node, frame: Frame) -> str | Term:
        """Return the name of a property, or the unknown term that hides it."""
        if node.type == "computed_property_name":
            return self._evaluate_as_string(module, list_children(node)[0], frame)
        if node.type in ("string", "number"):
            return self._evaluate_as_string(module, node, frame)
        return module.get_text(node)

    def _evaluate_object(self, module: Module, node: Node, frame: Frame) -> Term:
        record = Record()
        for child in list_children(node):
            name = get_field_or_self(child, "key", "name")
            if child.type == "spread_element":
                record.spread_term(self.evaluate_node(module, list_children(child)[0], frame))
                self.remaining_steps -= len(record.fields)
            elif isinstance(key := self.evaluate_key(module, name, frame), Term):
                record.spread_term(key)
                self.remaining_steps -= len(record.fields)
            elif child.type == "method_definition" and has_token(child, "get", "set"):
                record.fields[key] = create_unknown("it is a getter or setter", module, child)
            else:
                record.fields[key] = self.evaluate_node(module, get_field_or_self(child, "value"), frame)
                record.key_sites[key] = Site(module, name)
        return Term(record, module, node)

    def _evaluate_enum(self, module: Module, node: Node, frame: Frame) -> Term:
        record = Record()
        for member in list_children(get_field(node, "body")):
            name = module.get_name(get_field_or_self(member, "name"))
            if initializer := member.child_by_field_name("value"):
                record.fields[name] = self.evaluate_node(module, initializer, frame)
            else:
                record.fields[name] = create_unknown("it has no initializer", module, member)
        return Term(record, module, node)

    def _evaluate_name(self, module: Module, node: Node, frame: Frame) -> Term:
        definition = self.project.resolve_name(module, node)
        if isinstance(definition, ExternalName):
            return library.evaluate_constant(definition, module, node)
        if definition is not None:
            return self._evaluate_binding(definition, module, node, frame)
        owner = self.evaluate_node(module, get_field(node, "object"), frame)
        return library.get_member(owner, module.get_text(get_field(node, "property")), Term(None, module, node))

    def _evaluate_binding(self, binding: Binding, module: Module, use: Node, frame: Frame) -> Term:
        name = quote_value(module.get_text(use))
        if binding.assignments:
            line = binding.module.get_span(binding.assignments[0]).line
            return create_unknown(f"{name} is reassigned at line {line}", module, use)
        if binding.is_hoisted and binding.node:
            is_same_body = binding.module is module and binding.owner is frame.function
            if not is_same_body or use.start_byte < binding.node.end_byte:
                reason = f"{name} is a 'var' that may not be initialized yet"
                return create_unknown(reason, module, use, help="declare it with 'const'")
        scope: Frame | None = self.root_frame if binding.owner is None else frame
        while scope is not None and scope.function is not binding.owner:
            scope = scope.parent
        if scope is not None and binding in scope.variables:
            return scope.variables[binding] or create_unknown(f"{name} is defined in terms of itself", module, use)
        if scope is None or binding.kind != "value":
            role = "a loop variable" if binding.kind == "loop" else "a parameter"
            return create_unknown(f"{name} is {role}", module, use, is_supplied=True)
        if binding.node is None:
            return create_unknown(f"{name} is declared without a value", module, use)
        scope.variables[binding] = None
        term = self.evaluate_node(binding.module, binding.node, scope)
        if binding.pattern is None:
            scope.variables[binding] = term
        else:
            bind_pattern(self, binding.module, binding.pattern, term, scope)
        return scope.variables[binding] or create_unknown(f"{name} is nested too deeply", module, use)

    def _evaluate_subscript(self, module: Module, node: Node, frame: Frame) -> Term:
        owner = self.evaluate_node(module, get_field(node, "object"), frame)
        key = self._evaluate_as_string(module, get_field(node, "index"), frame)
        return key if isinstance(key, Term) else library.get_member(owner, key, Term(None, module, node))

    def _evaluate_unary(self, module: Module, node: Node, frame: Frame) -> Term:
        symbol, operand = (
            get_field(node, "operator").type,
            self.evaluate_node(module, get_field(node, "argument"), frame),
        )
        if operand.is_unknown:
            return derive_unknown(operand)
        if symbol == "!":
            return Term(not is_truthy(operand.value), module, node)
        if symbol in ("-", "+") and is_number(operand.value):
            return Term(-operand.value if symbol == "-" else operand.value, module, node)
        return create_unknown(f"the operator {quote_value(symbol)} is not evaluated", module, node)

    def _evaluate_binary(self, module: Module, node: Node, frame: Frame) -> Term:
        symbol, left = get_field(node, "operator").type, self.evaluate_node(module, get_field(node, "left"), frame)
        evaluate_right = partial(self.evaluate_node, module, get_field(node, "right"), frame)
        if symbol in ("&&", "||", "??"):
            if left.is_unknown:
                return _merge_branches(left, [evaluate_right()]) if symbol == "&&" else derive_unknown(left)
            takes_right = is_nullish(left.value) if symbol == "??" else is_truthy(left.value) == (symbol == "&&")
            return evaluate_right() if takes_right else left
        right = evaluate_right()
        for operand in (left, right):
            if operand.is_unknown:
                return operand if symbol == "+" and operand.value.is_timestamp else derive_unknown(operand)
        result = apply_operator(symbol, left.value, right.value)
        if result is None:
            return create_unknown(
                f"the operator {quote_value(symbol)} is not evaluated on these operands", module, node
            )
        if isinstance(result, str):
            self.remaining_steps -= len(result) // _CHARACTERS_PER_STEP
        return Term(result, module, node)

    def _evaluate_ternary(self, module: Module, node: Node, frame: Frame) -> Term:
        condition = self.evaluate_node(module, get_field(node, "condition"), frame)
        consequence, alternative = get_field(node, "consequence"), get_field(node, "alternative")
        if condition.is_unknown:
            branches = [self.evaluate_node(module, branch, frame) for branch in (consequence, alternative)]
            return _merge_branches(condition, branches)
        return self.evaluate_node(module, consequence if is_truthy(condition.value) else alternative, frame)

    def _evaluate_call(self, module: Module, node: Node, frame: Frame) -> Term:
        callee, site = unwrap_expression(get_field(node, "function")), Term(None, module, node)
        if get_field(node, "arguments").type != "arguments":
            return site.with_unknown("it is a tagged template")
        evaluate_arguments = partial(self.evaluate_items, module, get_field(node, "arguments"), frame)
        definition = self.project.resolve_name(module, callee)
        if isinstance(definition, ExternalName):
            return library.call_function(self, definition, evaluate_arguments, site)
        if definition is None and callee.type == "member_expression":
            receiver = self.evaluate_node(module, get_field(callee, "object"), frame)
            if isinstance(receiver.value, list):
                method = module.get_text(get_field(callee, "property"))
                return library.call_array_method(self, receiver, method, evaluate_arguments(), site)
        function = self.evaluate_node(module, callee, frame)
        if not isinstance(function.value, Closure):
            return self.apply_function(function, [], site)
        return evaluate_body(self, self.get_callee_frame(function.value, module, node, frame), site)

    def get_callee_frame(self, closure: Closure, module: Module, call: Node, frame: Frame) -> Frame:
        """Return the same frame for the same `call` in `frame`, so that its values are evaluated once."""
        if call.id not in frame.callee_frames:
            arguments = self.evaluate_items(module, get_field(call, "arguments"), frame)
            frame.callee_frames[call.id] = create_frame(self, closure, arguments, Term(None, module, call))
        return frame.callee_frames[call.id]

    def apply_function(self, function: Term, arguments: list[Term], site: Term) -> Term:
        if isinstance(function.value, Closure):
            return evaluate_body(self, create_frame(self, function.value, arguments, site), site)
        return derive_unknown(function) if function.is_unknown else site.with_unknown("the callee is not a function")


def _merge_branches(condition: Term, branches: list[Term]) -> Term:
    """Return one of `branches`, selected by an unknown `condition`. Spreading it can set only their keys."""
    keys: set[str] = set()
    for branch in branches:
        if isinstance(branch.value, Record) and branch.value.unknown is None:
            keys.update(branch.value.fields)
        elif not is_nullish(branch.value):
            return derive_unknown(condition)
    return derive_unknown(condition, frozenset(keys))


_EVALUATORS: dict[str, Callable[[Evaluator, Module, Node, Frame], Term]] = {
    "number": Evaluator._evaluate_number,
    "string": Evaluator._evaluate_string,
    "template_string": Evaluator._evaluate_template,
    "array": Evaluator._evaluate_array,
    "object": Evaluator._evaluate_object,
    "enum_declaration": Evaluator._evaluate_enum,
    "identifier": Evaluator._evaluate_name,
    "shorthand_property_identifier": Evaluator._evaluate_name,
    "member_expression": Evaluator._evaluate_name,
    "subscript_expression": Evaluator._evaluate_subscript,
    "unary_expression": Evaluator._evaluate_unary,
    "binary_expression": Evaluator._evaluate_binary,
    "ternary_expression": Evaluator._evaluate_ternary,
    "call_expression": Evaluator._evaluate_call,
}
