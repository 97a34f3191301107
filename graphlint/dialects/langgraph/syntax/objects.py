"""Attributes, subscripts, iteration, and the methods of dicts, lists and strings."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Hashable

from graphlint.source import quote_value

from .core import InterpreterCore, KeyRead, KeyWrite
from .modules import MUTATING_METHODS
from .terms import (
    TEXT_METHODS,
    get_provenance,
    get_text,
    is_number,
    list_alternatives,
    make_conditional,
    make_disjunction,
    make_operation,
    map_alternatives,
    select_value,
)
from .values import (
    ABSENT,
    FALSE,
    NONE,
    SYMBOLIC_TYPES,
    TRUE,
    Arguments,
    Builder,
    Class,
    Collection,
    CompiledGraph,
    Conditional,
    Constant,
    EnumMember,
    EnumText,
    External,
    Function,
    GenericAlias,
    HeapObject,
    Instance,
    Item,
    LibraryObject,
    Method,
    Operation,
    Origin,
    Partial,
    Provenance,
    Record,
    Scope,
    Setting,
    StateRead,
    Unknown,
    Value,
)

COPYING_METHODS = frozenset({"copy", "model_copy", "model_dump", "dict"})
_MAX_LOOKUP_KEYS = 32


def is_state_copy(record: Record) -> bool:
    """Return whether `record` can be the state object, or hold all of its keys."""
    return any(isinstance(rest, StateRead) and not rest.path for rest in list_alternatives(record.rest))


class ObjectModel(InterpreterCore, ABC):
    # Attributes

    def get_attribute(self, target: Value, name: str, origin: Origin) -> Value:
        match target:
            case Conditional():
                return self.run_alternatives(target, lambda alternative: self.get_attribute(alternative, name, origin))
            case Scope() | External():
                return self.get_module_attribute(target, name, origin)
            case Instance():
                return self._get_instance_attribute(target, name, origin)
            case Class():
                return self._get_class_attribute(target, name, origin)
            case Record() if target.has_attributes and name not in COPYING_METHODS and name != "get":
                member = target.state_class and self.find_member(target.state_class.ancestors, name)
                if isinstance(member, Function):
                    return self.bind_member(member, target, origin)
                return self.read_key(target, name, origin)
            case Function() | Partial(Function(), is_bound_method=True) if name in ("__name__", "name"):
                function = target.function if isinstance(target, Partial) else target
                assert isinstance(function, Function)
                return Constant(function.name, origin)
            case Constant(EnumMember() | EnumText() as member) if name in ("name", "value"):
                value = str.__str__(member) if isinstance(member, EnumText) else member.value
                return Constant(member.name if name == "name" else value, target.origin)
            case CompiledGraph() if name == "name":
                return target.compilation.arguments.keywords.get("name") or Unknown(Provenance.DERIVED, origin)
            case Record() | Collection() | Constant() | Builder() | CompiledGraph() | LibraryObject() | Function():
                return Method(target, name)
            case StateRead():
                return self._read_nested_key(target, name)
            case Unknown(annotation=Class() as owner) if field := self._get_typed_field(target, owner, name):
                return field
            case Setting(Instance() | Class() | Scope() as default):
                return self.make_setting(self.get_attribute(default, name, origin), name, origin)
        self.add_failure_point(origin)
        return Operation("attribute", (target, Constant(name)), origin)

    def _get_typed_field(self, target: Unknown, owner: Class, name: str) -> Value | None:
        """Return the field `name` of a structured output, with its declared type."""
        declaring_class = next((item for item in owner.ancestors if name in item.annotations), None)
        if declaring_class and (target, name) not in self.typed_fields:
            annotation = self.get_field_annotation(declaring_class, name)
            self.typed_fields[target, name] = Unknown(target.provenance, target.origin, annotation)
        return self.typed_fields.get((target, name))

    @abstractmethod
    def get_field_annotation(self, owner: Class, name: str) -> Value | None: ...

    def make_setting(self, value: Value, name: str, origin: Origin) -> Value:
        """Return `value` as a default that can be overridden, if it is a constant."""
        if isinstance(value, Constant) and value is not ABSENT:
            return Setting(value, name, value.origin or origin)
        return value

    def find_member(self, classes: list[Class], name: str) -> Value | None:
        return next((member for owner in classes if (member := self.load_slot(owner, name)) is not None), None)

    def bind_member(self, member: Value, receiver: Value, origin: Origin) -> Value:
        if not isinstance(member, Function) or member.binding == "staticmethod":
            return member
        if member.binding == "classmethod":
            return Partial(member, [receiver.type if isinstance(receiver, Instance) else receiver], {}, True)
        if isinstance(receiver, Class):
            return member
        if member.binding == "property":
            return self.call_value(member, Arguments([receiver], {}, origin))
        return Partial(member, [receiver], {}, is_bound_method=True)

    def _get_class_attribute(self, target: Class, name: str, origin: Origin) -> Value:
        if name == "__name__":
            return Constant(target.name, origin)
        member = self.find_member(target.ancestors, name)
        if member is None:
            return Method(target, name)
        return self.bind_member(self._protect_attribute(target, target, name, member, origin), target, origin)

    def _get_instance_attribute(self, target: Instance, name: str, origin: Origin) -> Value:
        value = self.load_slot(target, name)
        if value is not None and value is not ABSENT:
            return self._protect_attribute(target, target.type, name, value, origin)
        if name == "__dict__":
            target.is_open = True
            return Record(target.allocation, slots=target.slots, volatile_keys=target.volatile_keys)
        if name == "__class__":
            return target.type
        member = self.find_member(target.type.ancestors, name)
        if member is not None:
            return self.bind_member(self._protect_attribute(target, target.type, name, member, origin), target, origin)
        external_bases = target.type.list_external_bases()
        if external_bases and "" not in external_bases and not self._is_reassigned(target.type, name):
            return Method(target, name)
        unknown = Unknown(Provenance.UNREAD, origin)
        if self._is_fully_read(target) and not self._is_reassigned(target.type, name):
            unknown.missing_attribute = f"class {quote_value(target.type.name)} has no attribute {quote_value(name)}"
        return unknown

    def _is_fully_read(self, target: Instance) -> bool:
        is_abstract = target.is_synthetic and any(word in target.type.name for word in ("Base", "Mixin", "Abstract"))
        is_dynamic = any("__getattr__" in owner.slots for owner in target.type.ancestors)
        return not (target.is_open or is_abstract or is_dynamic or target.type.list_external_bases())

    def _is_reassigned(self, owner: Class, name: str) -> bool:
        modules = (self.loader.modules[ancestor.scope.source] for ancestor in owner.ancestors)
        return any(name in module.reassigned_attributes for module in modules)

    def _protect_attribute(self, target: HeapObject, owner: Class, name: str, value: Value, origin: Origin) -> Value:
        """Weaken a constant attribute of a shared object: other code can assign it before or during a run."""
        if not self.is_shared(target) or isinstance(value, Function):
            return value
        if self._is_reassigned(owner, name):
            unknown = Unknown(Provenance.DERIVED, origin)
            return map_alternatives(value, lambda item: unknown if isinstance(item, (Constant, Setting)) else item)
        return value if isinstance(target, Class) else self.make_setting(value, name, origin)

    def set_attribute(self, target: Value, name: str, value: Value, origin: Origin) -> None:
        match target:
            case Conditional():
                self.run_alternatives(target, lambda alternative: self.set_attribute(alternative, name, value, origin))
            case Record() | StateRead():
                self.set_item(target, Constant(name, origin), value, origin)
            case Instance() if setter := self.find_member(target.type.ancestors, f"{name}.setter"):
                self.call_value(setter, Arguments([target, value], {}, origin))
            case Instance() | Class() | Scope():
                self.store_slot(target, name, value)
            case CompiledGraph() if name == "name":
                target.compilation.name = get_text(value) or target.compilation.name
            case Function() if name == "__name__":
                target.name = get_text(value) or target.name
            case Builder():
                self.escape_values([target], origin)
            case Unknown() | Operation():
                self.escape_builders([value], origin)
                self.mutate_symbolic(target)

    # Subscripts

    def lookup_key(self, target: Record, key: Hashable) -> Value:
        """Return the value of `key` in `target`, which may be `ABSENT`."""
        value = self.load_slot(target, key)
        if value is None:
            if self.is_shared(target) and not target.slots:
                return Unknown(Provenance.UNREAD)
            return map_alternatives(target.rest, lambda rest: self._lookup_in_rest(rest, key))
        if self.is_shared(target) and isinstance(value, Constant) and is_number(value) and value.origin:
            return Setting(value, str(key), value.origin)
        return value

    def _lookup_in_rest(self, rest: Value, key: Hashable) -> Value:
        if isinstance(rest, StateRead):
            return self._read_nested_key(rest, key)
        return rest if rest is ABSENT else Operation("item", (rest, Constant(key)))

    def _read_nested_key(self, parent: StateRead, key: Hashable) -> Value:
        path = (*parent.path, key)
        mutations = self.context.trace.mutations if self.context.trace else {}
        if (*parent.path, ...) in mutations:
            return Unknown(Provenance.DERIVED)
        return mutations.get(path) or StateRead(path)

    def read_key(self, target: Record, key: Hashable, origin: Origin, *, is_subscript: bool = False) -> Value:
        """As `lookup_key`, and record the read if it is of the state."""
        value = self.lookup_key(target, key)
        context = self.context
        if context.trace and is_state_copy(target):
            is_required = is_subscript and isinstance(value, StateRead) and not context.guard and not context.handlers
            context.trace.reads.append(KeyRead(key, origin, is_required))
        # A key is taken to be present, unless a handler shows that the author expects otherwise.
        if is_subscript and any(handler.expects_state_error for handler in context.handlers):
            self.add_failure_point(origin)
        return value

    def get_item(self, target: Value, key: Value, origin: Origin, *, is_subscript: bool = True) -> Value:
        """Return `target[key]`. The result is `ABSENT` where a dict lacks the key."""
        if isinstance(target, Conditional):
            return self.run_alternatives(
                target, lambda item: self.get_item(item, key, origin, is_subscript=is_subscript)
            )
        match target, key:
            case Record(), Constant():
                return self.read_key(target, key.value, origin, is_subscript=is_subscript)
            case Record(), _:
                if is_subscript:
                    self.add_failure_point(origin)
                return self._lookup_symbolic_key(target, key, origin)
            case Collection(), Constant(int(index)):
                values = self.list_certain_values(target)
                if values is not None and -len(values) <= index < len(values):
                    return values[index]
            case StateRead(), Constant(str(name)):
                if is_subscript and any(handler.expects_state_error for handler in self.context.handlers):
                    self.add_failure_point(origin)
                return self._read_nested_key(target, name)
            case Operation("default", (StateRead() as parent, Record() as fallback)), Constant(str(name)):
                return make_operation("default", [self._read_nested_key(parent, name), self.lookup_key(fallback, name)])
            case Unknown(annotation=Class() as owner), Constant(str(name)) if is_subscript and (
                field := self._get_typed_field(target, owner, name)
            ):
                return field
            case Unknown(annotation=GenericAlias("dict" | "Dict" | "Mapping" | "list" | "List", (*_, item_type))), _:
                return Unknown(target.provenance, origin, item_type)
            case External(), _ if is_subscript and target.name != "os.environ":
                is_tuple = isinstance(key, Collection) and key.kind == "tuple"
                arguments = self.list_certain_values(key) if is_tuple else None
                return GenericAlias(target.last_name, tuple(arguments or [key]))
            case Class(), _ if not any(base.endswith("Enum") for base in target.list_external_bases()):
                return target
            case Setting(Record() as default), Constant():
                return self.make_setting(self.lookup_key(default, key.value), str(key.value), origin)
        if is_subscript:
            self.add_failure_point(origin)
        if isinstance(target, Collection):
            return self.choose_any([item.value for item in self.list_items(target)])
        return Operation("item", (target, key), origin)

    def choose_any(self, values: list[Value]) -> Value:
        """Return a term that is any one of `values`."""
        if not 0 < len(values) <= _MAX_LOOKUP_KEYS:
            return Unknown(Provenance.UNREAD)
        result = values[-1]
        for value in reversed(values[:-1]):
            result = make_conditional(Unknown(Provenance.DERIVED), value, result)
        return result

    def _lookup_symbolic_key(self, target: Record, key: Value, origin: Origin) -> Value:
        if target.rest is not ABSENT or target.is_volatile or not 0 < len(target.slots) <= _MAX_LOOKUP_KEYS:
            return Unknown(Provenance.DERIVED if isinstance(target.rest, StateRead) else Provenance.UNREAD, origin)
        result: Value = ABSENT
        for name in reversed(list(target.slots)):
            test = make_operation("==", [key, Constant(name)], origin)
            result = make_conditional(test, self.lookup_key(target, name), result)
        return result

    def set_item(self, target: Value, key: Value, value: Value, origin: Origin) -> None:
        trace = self.context.trace
        match target, key:
            case Conditional(), _:
                self.run_alternatives(target, lambda alternative: self.set_item(alternative, key, value, origin))
            case Record(), Constant():
                self.store_slot(target, key.value, value, self.lookup_key(target, key.value))
                target.key_origins[key.value] = key.origin or origin
                if trace and target is trace.state and self.context.is_live:
                    trace.assignments.append(KeyWrite(key.value, value, origin))
            case Record(), _:
                self.open_record(target, Unknown(Provenance.DERIVED))
            case Collection(), _:
                self.open_collection(target)
            case StateRead(), Constant(str(name)) if trace and not self.context.loops:
                old = self._read_nested_key(target, name)
                trace.mutations[(*target.path, name)] = select_value(self.context.guard, {}, value, old)
            case Instance(), _:
                self.escape_values([value], origin)
            case External("os.environ"), Constant(str(name)):
                self.overrides.setdefault(name, []).append(value)
            case _ if isinstance(target, (Method, *SYMBOLIC_TYPES)):
                self.escape_builders([value], origin)
                self.mutate_symbolic(target)

    def test_membership(self, item: Value, container: Value, origin: Origin) -> Value:
        match container:
            case Conditional():
                return self.run_alternatives(
                    container, lambda alternative: self.test_membership(item, alternative, origin)
                )
            case Record() if isinstance(item, Constant):
                return make_operation("present", [self.read_key(container, item.value, origin)], origin)
            case Record() | Collection() | Class():
                items = self.iterate_value(container)
                if len(items) > _MAX_LOOKUP_KEYS or any(entry.is_repeated for entry in items):
                    return Unknown(Provenance.DERIVED, origin)
                tests = [(entry.is_present, make_operation("==", [item, entry.value], origin)) for entry in items]
                return make_disjunction([make_conditional(is_present, test, FALSE) for is_present, test in tests])
        return make_operation("in", [item, container], origin)

    # Iteration

    def iterate_value(self, value: Value) -> list[Item]:
        """Return the items of `value`. An iterable that is not known gives one repeated item."""
        match value:
            case Collection():
                return self.list_items(value)
            case Record():
                return self._list_entries(value, "keys")
            case Class() if any(base.endswith("Enum") for base in value.list_external_bases()):
                return [Item(member) for member in value.slots.values() if isinstance(member, Constant)]
            case Setting(Collection() | Record() as default) if self.context.trace is None:
                self.context.iterated_settings.append(value)
                return self.iterate_value(default)
            case Conditional() if len(alternatives := list_alternatives(value)) <= _MAX_LOOKUP_KEYS:
                items = []
                for chosen in alternatives:
                    test = map_alternatives(value, lambda item, chosen=chosen: TRUE if item is chosen else FALSE)  # type: ignore[misc]
                    for item in self.iterate_value(chosen) if chosen is not ABSENT else ():
                        items.append(item._replace(is_present=make_conditional(test, item.is_present, FALSE)))
                return items
        element = Operation("item", (value, Unknown(Provenance.DERIVED)))
        provenance = Provenance.EXTERNAL if get_provenance(value) is Provenance.EXTERNAL else Provenance.DERIVED
        return [Item(element, Unknown(provenance), is_repeated=True)]

    def _list_entries(self, target: Record, view: str) -> list[Item]:
        entries: list[tuple[Value, Value, Value, bool]] = []
        for key in list(target.slots):
            value = self.lookup_key(target, key)
            is_present = map_alternatives(value, lambda item: FALSE if item is ABSENT else TRUE)
            entries.append((Constant(key, target.key_origins.get(key)), value, is_present, False))
        is_mutable = self.is_shared(target) and (target.is_volatile or target.volatile_keys or not target.slots)
        if target.rest is not ABSENT or is_mutable:
            unknown_value = Unknown(max(get_provenance(target.rest), Provenance.DERIVED))
            entries.append((Unknown(Provenance.DERIVED), unknown_value, Unknown(Provenance.DERIVED), True))
        items = []
        for key_value, value, is_present, is_repeated in entries:
            views = {"keys": key_value, "values": value, "items": self.make_collection([key_value, value], "tuple")}
            items.append(Item(views[view], is_present, is_repeated))
        return items

    def get_slice(self, target: Value, bounds: list[Value], origin: Origin) -> Value:
        values = self.list_certain_values(target)
        limits = [
            bound.value for bound in bounds if isinstance(bound, Constant) and isinstance(bound.value, int | None)
        ]
        if values is not None and isinstance(target, Collection) and len(limits) == 3 and limits[2] != 0:
            return self.make_collection(values[slice(*limits)], target.kind)
        if isinstance(target, Collection):
            items = [item._replace(is_present=Unknown(Provenance.DERIVED)) for item in self.list_items(target)]
            return Collection(self.create_allocation(), items, target.kind)
        return Operation("slice", (target, *bounds), origin)

    # Dicts and lists

    def copy_record(self, source: Value, origin: Origin) -> Record:
        copy = Record(self.create_allocation())
        self.update_record(copy, source, origin)
        if isinstance(source, Record):
            copy.has_attributes, copy.state_class = source.has_attributes, source.state_class
        return copy

    def update_record(self, target: Record, source: Value, origin: Origin) -> None:
        """Apply `target.update(source)`."""
        match source:
            case Conditional():
                self.run_alternatives(source, lambda alternative: self.update_record(target, alternative, origin))
            case Record():
                if source.rest is not ABSENT:
                    self._inherit_rest(target, source.rest)
                elif self.is_shared(source) and (source.is_volatile or source.volatile_keys or not source.slots):
                    self.open_record(target, Unknown(Provenance.DERIVED))
                for key in list(source.slots):
                    old, new = self.lookup_key(target, key), self.lookup_key(source, key)
                    value = map_alternatives(new, lambda item, old=old: old if item is ABSENT else item)  # type: ignore[misc]
                    self.set_item(target, Constant(key, source.key_origins.get(key)), value, origin)
            case Collection() if (pairs := self.list_certain_values(source)) is not None:
                for pair in pairs:
                    key_value = self.get_item(pair, Constant(0), origin)
                    self.set_item(target, key_value, self.get_item(pair, Constant(1), origin), origin)
            case Setting(Record() as default):
                for key in default.slots:
                    self.set_item(target, Constant(key), self.get_item(source, Constant(key), origin), origin)
                target.rest = Unknown(Provenance.PARAMETER)
            case _:
                self._inherit_rest(target, source)

    def _inherit_rest(self, target: Record, rest: Value) -> None:
        if self.context.trace and isinstance(rest, StateRead) and rest.path:
            self.context.trace.has_deep_copy = True
        is_empty = target.rest is ABSENT and not target.slots
        if is_empty and not self.is_shared(target) and isinstance(rest, (StateRead, Conditional)):
            target.rest = select_value(self.context.guard, target.allocation.guard, rest, ABSENT)
        else:
            self.open_record(target, rest)

    def call_record_method(self, target: Record, name: str, arguments: Arguments) -> Value:
        origin, first = arguments.origin, arguments.get(0)
        if name in ("get", "setdefault", "pop") and first is not None:
            old = self.get_item(target, first, origin, is_subscript=False)
            result = self.apply_default(old, first, arguments.get(1, "default") or NONE, origin)
            if name != "get":
                self.set_item(target, first, ABSENT if name == "pop" else result, origin)
            return result
        if name in ("keys", "values", "items"):
            return Collection(self.create_allocation(), self._list_entries(target, name))
        if name == "update":
            for source in arguments.positional:
                self.update_record(target, source, origin)
            self.update_from_keywords(target, arguments)
            return NONE
        if name in COPYING_METHODS and arguments.keywords.keys() <= {"update", "deep"}:
            copy = self.copy_record(target, origin)
            copy.has_attributes &= name.endswith("copy")
            if "update" in arguments.keywords:
                self.update_record(copy, arguments.keywords["update"], origin)
            return copy
        if name in MUTATING_METHODS:
            self.open_record(target, Unknown(Provenance.DERIVED))
        return Unknown(Provenance.DERIVED, origin)

    def update_from_keywords(self, target: Record, arguments: Arguments) -> None:
        if arguments.is_open:
            self.open_record(target, Unknown(Provenance.DERIVED))
        call = arguments.origin.node
        keyword_nodes = {item.arg: item for item in call.keywords} if isinstance(call, ast.Call) else {}
        for key, value in arguments.keywords.items():
            origin = Origin(arguments.origin.source, keyword_nodes.get(key, call))
            self.set_item(target, Constant(key, origin), value, origin)

    def apply_default(self, value: Value, key: Value, default: Value, origin: Origin) -> Value:
        """Return the result of `get(key, default)`, where `value` is the possibly absent entry."""

        def convert_alternative(alternative: Value) -> Value:
            name = get_text(key)
            if name and is_number(default) and get_provenance(alternative) is Provenance.PARAMETER:
                return alternative if isinstance(alternative, Setting) else Setting(default, name, origin)
            return make_operation("default", [alternative, default], origin)

        return map_alternatives(value, convert_alternative)

    def call_collection_method(self, target: Collection, name: str, arguments: Arguments) -> Value:
        first = arguments.get(0)
        if name == "append" and first is not None:
            self.append_item(target, Item(first))
        elif name == "extend" and first is not None:
            for item in self.iterate_value(first):
                self.append_item(target, item)
        elif name == "add" and first is not None:
            is_new = make_operation("not", [self.test_membership(first, target, arguments.origin)])
            self.append_item(target, Item(first, is_new))
        elif name == "copy":
            return Collection(self.create_allocation(), self.list_items(target), target.kind)
        else:
            if name in ("pop", "remove", "index"):
                self.add_failure_point(arguments.origin)
            if name in MUTATING_METHODS:
                for value in arguments.positional[1:]:
                    self.append_item(target, Item(value))
                self.open_collection(target)
            return Unknown(Provenance.UNREAD if name == "pop" else Provenance.DERIVED, arguments.origin)
        return NONE

    def call_text_method(self, target: Value, name: str, arguments: Arguments) -> Value:
        if name in TEXT_METHODS and not arguments.keywords:
            return make_operation(name, [target, *arguments.positional], arguments.origin)
        return Operation("concat", (Unknown(Provenance.DERIVED),)) if name == "format" else Unknown(Provenance.DERIVED)
