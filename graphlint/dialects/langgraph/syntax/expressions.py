"""Evaluating expressions."""

import ast
import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable

from graphlint.analysis.expressions import is_huge_integer

from .core import MAX_COLLECTION_LENGTH
from .library import LibraryModel
from .terms import (
    OPERATORS,
    decide_term,
    get_provenance,
    list_alternatives,
    make_conditional,
    make_operation,
    negate_term,
)
from .values import (
    ABSENT,
    FALSE,
    NONE,
    TRUE,
    Arguments,
    Class,
    Collection,
    Constant,
    External,
    Function,
    GenericAlias,
    Import,
    Instance,
    Item,
    Operation,
    Origin,
    Provenance,
    Record,
    Scope,
    Setting,
    Unknown,
    Value,
)

_BINARY_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%"}
_COMPARISONS = {ast.Eq: "==", ast.Is: "is", ast.In: "in", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_NEGATED_COMPARISONS = {ast.NotEq: "==", ast.IsNot: "is", ast.NotIn: "in"}
_COLLECTION_KINDS = {ast.List: "list", ast.Tuple: "tuple", ast.Set: "set"}
type Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class ExpressionEvaluator(LibraryModel, ABC):
    @abstractmethod
    def resolve_import(self, binding: Import) -> Value: ...

    @abstractmethod
    def assign_target(self, target: ast.expr, value: Value, scope: Scope) -> None: ...

    @abstractmethod
    def run_loop(self, iterable: Value, run_body: Callable[[Value], None]) -> None: ...

    def evaluate(self, node: ast.expr, scope: Scope) -> Value:
        if isinstance(node, ast.Name):
            return self._attach_origin(self.load_name(node.id, scope, node), node, scope)
        if isinstance(node, ast.Call):
            return self._evaluate_call(node, scope)
        origin = Origin(scope.source, node)
        match node:
            case ast.Constant() if is_huge_integer(node.value):
                return Unknown(Provenance.UNREAD, origin)
            case ast.Constant():
                return Constant(node.value, origin)
            case ast.Attribute():
                return self.get_attribute(self.evaluate(node.value, scope), node.attr, origin)
            case ast.Subscript(slice=ast.Slice(lower, upper, step)):
                bounds = [self.evaluate(bound, scope) if bound else NONE for bound in (lower, upper, step)]
                return self.get_slice(self.evaluate(node.value, scope), bounds, origin)
            case ast.Subscript():
                return self.get_item(self.evaluate(node.value, scope), self.evaluate(node.slice, scope), origin)
            case ast.JoinedStr():
                parts = [self._evaluate_text_part(part, scope) for part in node.values]
                return make_operation("concat", parts or [Constant("")], origin)
            case ast.List() | ast.Tuple() | ast.Set():
                items = self._evaluate_items(node.elts, scope)
                return Collection(self.create_allocation(), items, _COLLECTION_KINDS[type(node)], origin)
            case ast.Dict():
                return self._evaluate_dict(node, scope)
            case ast.Compare():
                return self._evaluate_comparison(node, scope)
            case ast.BoolOp():
                return self._evaluate_boolean(node, 0, scope)
            case ast.IfExp():
                test = self.evaluate_test(node.test, scope)
                then, otherwise = node.body, node.orelse
                return self.run_branches(
                    test, lambda: self.evaluate(then, scope), lambda: self.evaluate(otherwise, scope)
                )
            case ast.BinOp():
                left, right = self.evaluate(node.left, scope), self.evaluate(node.right, scope)
                return self.apply_operator(node.op, left, right, origin)
            case ast.UnaryOp(ast.Not()):
                return negate_term(self.evaluate_test(node.operand, scope))
            case ast.UnaryOp(ast.USub()):
                return make_operation("-", [Constant(0), self.evaluate(node.operand, scope)], origin)
            case ast.Await():
                return self.evaluate(node.value, scope)
            case ast.NamedExpr():
                value = self.evaluate(node.value, scope)
                while scope.is_comprehension and scope.parent:
                    scope = scope.parent
                self.assign_target(node.target, value, scope)
                return value
            case ast.Lambda():
                return self.define_function(node, scope)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._evaluate_comprehension(node, scope)
            case ast.Yield() | ast.YieldFrom():
                self.context.frames[-1].is_generator = True
                if node.value:
                    self.evaluate(node.value, scope)
        return Unknown(Provenance.DERIVED, origin)

    def evaluate_test(self, node: ast.expr, scope: Scope) -> Value:
        """Return the truth of `node` as a term. In builder code, `decisions` can fix an undecided operand."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return negate_term(self.evaluate_test(operand, scope))
            case ast.BoolOp(operator, [first, *others]):
                rest = others[0] if len(others) == 1 else ast.BoolOp(operator, others)
                test = self.evaluate_test(first, scope)
                if isinstance(operator, ast.And):
                    return self.run_branches(test, lambda: self.evaluate_test(rest, scope), lambda: FALSE)
                return self.run_branches(test, lambda: TRUE, lambda: self.evaluate_test(rest, scope))
        truth = self.get_truth(self.evaluate(node, scope))
        if self.context.trace is None and decide_term(truth, self.context.guard) is None:
            site = node, tuple(self.context.iteration_indices)
            if self.decisions and (key := format_test_key(site)) in self.decisions:
                return TRUE if self.decisions[key] else FALSE
            is_negation = isinstance(truth, Operation) and truth.operator == "not"
            self.test_keys[truth.operands[0] if isinstance(truth, Operation) and is_negation else truth] = site
        return truth

    def load_name(self, name: str, scope: Scope, node: ast.AST) -> Value:
        owner: Scope | None = scope.outer_names.get(name, scope)
        while owner is not None:
            if (name in owner.slots or owner.star_imports) and (value := self.load_variable(owner, name)) is not None:
                return value
            owner = owner.parent
        if hasattr(builtins, name):
            return External(f"builtins.{name}")
        return Unknown(Provenance.UNREAD, Origin(scope.source, node))

    def load_variable(self, owner: Scope, name: str) -> Value | None:
        """Return the variable `name` of the scope `owner` itself, with imports resolved."""
        if name not in owner.slots:
            return self._load_star_import(owner, name) if owner.star_imports else None
        value = self.load_slot(owner, name)
        if value is None or value is ABSENT:
            return None
        if isinstance(value, Import):
            return self.resolve_import(value)
        if not self.is_shared(owner):
            return value
        if owner.parent is None and isinstance(value, (Record, Collection)):
            # A function that was not executed, such as a request handler, can run at any time.
            functions = self.loader.modules[owner.source].mutating_functions.get(name, set())
            if not functions <= self.executed_functions:
                self.mark_volatile(value)
        if name in self.loader.modules[owner.source].reassigned_names:
            unknown = Unknown(Provenance.DERIVED)
            if isinstance(value, (Constant, Setting)):
                return Unknown(Provenance.PARAMETER)
            return make_conditional(unknown, value, unknown) if isinstance(value, (Record, Collection)) else value
        return value

    def _load_star_import(self, owner: Scope, name: str) -> Value | None:
        for binding in reversed(owner.star_imports):
            if binding.is_resolving:
                continue
            module = self.resolve_import(binding)
            binding.is_resolving = True
            value = self.load_variable(module, name) if isinstance(module, Scope) else None
            binding.is_resolving = False
            if value is not None:
                return value
            is_langgraph = isinstance(module, External) and module.name.startswith(("langgraph", "typing"))
            if is_langgraph and not hasattr(builtins, name) and name[0].isupper():
                return self.get_module_attribute(module, name, binding.origin)
        return None

    def define_function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, scope: Scope) -> Function:
        signature = node.args
        positional = [*signature.posonlyargs, *signature.args]
        pairs = [
            *zip(reversed(positional), reversed(signature.defaults), strict=False),
            *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
        ]
        defaults = {parameter.arg: self.evaluate(default, scope) for parameter, default in pairs if default}
        # The variables of a class body are not visible in its methods.
        closure = scope.parent if scope.is_class_body and scope.parent else scope
        function = Function(node, closure, getattr(node, "name", "<lambda>"), defaults)
        if self.context.trace is None:
            self.defined_functions.append(function)
        return function

    def _evaluate_text_part(self, part: ast.expr, scope: Scope) -> Value:
        if not isinstance(part, ast.FormattedValue):
            return self.evaluate(part, scope)
        value = self.evaluate(part.value, scope)
        return value if part.conversion == -1 and part.format_spec is None else Unknown(Provenance.DERIVED)

    def _evaluate_items(self, nodes: list[ast.expr], scope: Scope) -> list[Item]:
        items = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                items += self.iterate_value(self.evaluate(node.value, scope))
                if len(items) > MAX_COLLECTION_LENGTH:
                    items = self.iterate_value(Unknown(Provenance.UNREAD))
            else:
                items.append(Item(self._attach_origin(self.evaluate(node, scope), node, scope)))
        return items

    def _attach_origin(self, value: Value, node: ast.expr, scope: Scope) -> Value:
        """Give a library constant such as `END` the position of its use."""
        if isinstance(value, Constant) and value.origin is None and isinstance(value.value, str):
            return Constant(value.value, Origin(scope.source, node), value.is_computed)
        return value

    def _evaluate_dict(self, node: ast.Dict, scope: Scope) -> Record:
        record = Record(self.create_allocation())
        for key_node, value_node in zip(node.keys, node.values, strict=True):
            origin = Origin(scope.source, key_node or value_node)
            if key_node is None:
                self.update_record(record, self.evaluate(value_node, scope), origin)
                continue
            key = self.evaluate(key_node, scope)
            value = self._attach_origin(self.evaluate(value_node, scope), value_node, scope)
            if isinstance(key, Constant):
                record.slots[key.value], record.key_origins[key.value] = value, origin
            else:
                self.set_item(record, key, value, origin)
        return record

    def _evaluate_comparison(self, node: ast.Compare, scope: Scope) -> Value:
        origin = Origin(scope.source, node)
        operands = [self.evaluate(operand, scope) for operand in (node.left, *node.comparators)]
        result: Value = TRUE
        for index in reversed(range(len(node.ops))):
            kind, left, right = type(node.ops[index]), operands[index], operands[index + 1]
            name = _COMPARISONS.get(kind) or _NEGATED_COMPARISONS[kind]
            link = self.test_membership(left, right, origin) if name == "in" else None
            link = link or make_operation(name, [left, right], origin)
            link = negate_term(link) if kind in _NEGATED_COMPARISONS else link
            result = link if result is TRUE else make_conditional(link, result, FALSE)
        return result

    def _evaluate_boolean(self, node: ast.BoolOp, index: int, scope: Scope) -> Value:
        value = self.evaluate(node.values[index], scope)
        if index == len(node.values) - 1:
            return value
        branches = [lambda: self._evaluate_boolean(node, index + 1, scope), lambda: value]
        if isinstance(node.op, ast.Or):
            branches.reverse()
        return self.run_branches(self.get_truth(value), *branches)

    def apply_operator(self, operator: ast.operator, left: Value, right: Value, origin: Origin) -> Value:
        operands = [*list_alternatives(left), *list_alternatives(right)]
        if isinstance(operator, ast.Add) and any(isinstance(operand, Collection) for operand in operands):
            items = [*self.iterate_value(left), *self.iterate_value(right)]
            if len(items) > MAX_COLLECTION_LENGTH:
                return Unknown(Provenance.UNREAD, origin)
            return Collection(
                self.create_allocation(), items, left.kind if isinstance(left, Collection) else "list", origin
            )
        if isinstance(operator, ast.BitOr):
            return self._apply_union(left, right, origin)
        name = _BINARY_OPERATORS.get(type(operator), "")
        if name in ("/", "//", "%") and not (isinstance(right, Constant) and right.value):
            self.add_failure_point(origin)
        return make_operation(name, [left, right], origin) if name in OPERATORS else Unknown(Provenance.DERIVED, origin)

    def _apply_union(self, left: Value, right: Value, origin: Origin) -> Value:
        """Return `left | right`: a merged dict, a union of types, or a chain of runnables."""
        if isinstance(left, Record):
            merged = self.copy_record(left, origin)
            self.update_record(merged, right, origin)
            return merged
        if isinstance(left, (Class, GenericAlias, External)):
            is_optional = isinstance(right, Constant) and right.value is None
            return GenericAlias("Optional", (left,)) if is_optional else GenericAlias("Union", (left, right))
        # The last runnable of a chain produces its result.
        if isinstance(right, (Unknown, Operation, Setting)):
            provenance = get_provenance(right)
            provenance = Provenance.EXTERNAL if provenance is Provenance.PARAMETER else provenance
            return Unknown(provenance, origin, right.annotation if isinstance(right, Unknown) else None)
        return Unknown(Provenance.UNREAD, origin)

    def _evaluate_call(self, node: ast.Call, scope: Scope) -> Value:
        # A chain of builder calls can be longer than Python's recursion limit, so it is evaluated from the inside out.
        chain = [node]
        while isinstance(callee := chain[-1].func, ast.Attribute) and isinstance(callee.value, ast.Call):
            chain.append(callee.value)
        innermost = chain.pop()
        if isinstance(callee, ast.Attribute):
            receiver = self.evaluate(callee.value, scope)
            chain.append(innermost)
        elif isinstance(callee, ast.Name) and callee.id == "super":
            receiver = self._create_super_proxy(scope)
        else:
            receiver = self.call_value(self.evaluate(callee, scope), self._evaluate_arguments(innermost, scope))
        for call in reversed(chain):
            assert isinstance(call.func, ast.Attribute)
            receiver = self.call_method(receiver, call.func.attr, self._evaluate_arguments(call, scope))
        return receiver

    def _create_super_proxy(self, scope: Scope) -> Value:
        """Return an object whose attributes are the inherited methods, bound to `self`."""
        function = self.context.frames[-1].function
        if function is None or function.owner is None or not function.node.args.args:
            return Unknown(Provenance.UNREAD)
        receiver = self.load_name(function.node.args.args[0].arg, scope, function.node)
        ancestors = function.owner.ancestors[1:]
        if not ancestors:
            return Unknown(Provenance.UNREAD if "" in function.owner.list_external_bases() else Provenance.EXTERNAL)
        proxy = Instance(self.create_allocation(), ancestors[0], is_open=True)
        for ancestor in reversed(ancestors):
            for name, member in ancestor.slots.items():
                if isinstance(member, Function) and member.binding != "property":
                    proxy.slots[name] = self.bind_member(member, receiver, function.origin)
        return proxy

    def _evaluate_arguments(self, node: ast.Call, scope: Scope) -> Arguments:
        arguments = Arguments([], {}, Origin(scope.source, node))
        for item in self._evaluate_items(node.args, scope):
            arguments.is_open |= item.is_present is not TRUE or item.is_repeated
            if not arguments.is_open:
                arguments.positional.append(item.value)
            elif not item.is_repeated:
                self.escape_values([item.value], arguments.origin)
        for keyword in node.keywords:
            value = self.evaluate(keyword.value, scope)
            if keyword.arg:
                arguments.keywords[keyword.arg] = self._attach_origin(value, keyword.value, scope)
            elif isinstance(value, Record):
                arguments.is_open |= value.rest is not ABSENT
                for key in list(value.slots):
                    entry = self.lookup_key(value, key)
                    if ABSENT in list_alternatives(entry):
                        arguments.is_open |= entry is not ABSENT
                    else:
                        arguments.keywords[str(key)] = entry
            else:
                arguments.is_open = True
        return arguments

    def _evaluate_comprehension(self, node: Comprehension, outer_scope: Scope) -> Value:
        origin = Origin(outer_scope.source, node)
        scope = Scope(self.create_allocation(), outer_scope.source, outer_scope, is_comprehension=True)
        items, entries = Collection(self.create_allocation(), [], origin=origin), Record(self.create_allocation())

        def add_element() -> None:
            if not isinstance(node, ast.DictComp):
                for item in self._evaluate_items([node.elt], scope):
                    self.append_item(items, item)
            elif node.value is None:
                self.update_record(entries, self.evaluate(node.key, scope), origin)
            else:
                self.set_item(entries, self.evaluate(node.key, scope), self.evaluate(node.value, scope), origin)

        def run_clause(index: int) -> None:
            if index == len(node.generators):
                add_element()
                return
            clause = node.generators[index]

            def run_body(element: Value) -> None:
                self.assign_target(clause.target, element, scope)
                conditions = clause.ifs[0] if len(clause.ifs) == 1 else ast.BoolOp(ast.And(), clause.ifs)
                test = self.evaluate_test(conditions, scope) if clause.ifs else TRUE
                self.run_branches(test, lambda: run_clause(index + 1), lambda: None)

            self.run_loop(self.evaluate(clause.iter, scope), run_body)

        pause_count = self.count_pauses()
        run_clause(0)
        if isinstance(node, ast.GeneratorExp):
            self.weaken_pauses(pause_count)  # its consumer can stop early
        return entries if isinstance(node, ast.DictComp) else items


def format_test_key(site: tuple[ast.expr, tuple[int, ...]]) -> str:
    """Return the key of a test in `decisions`: its text, and the iteration of each loop around it."""
    node, iteration_indices = site
    return ast.unparse(node) + "".join(f" #{index + 1}" for index in iteration_indices)
