"""The library functions and methods whose effect is known. The arguments of any other escape."""

import re
from collections.abc import Callable

from ..nodes import ANY_KEY
from ..project import REGISTRY_FUNCTIONS, RUNNER_NAMES, ExternalName
from .calls import Call, CallModel
from .heap import PUSH, REGISTER, REORDER, AbstractObject, Kind, PointsToSet

# Functions that keep, modify and call none of their arguments, as `name` or `module name`.
_READ_ONLY_FUNCTION = re.compile(
    r"(?:console|Math|Number|Date)\.\w+|String|Number|Boolean|Date|RegExp|parseInt|parseFloat|structuredClone"
    r"|Array\.isArray|Object\.(?:hasOwn|is)"
    r"|(?:node:)?util (?:inspect|format|isDeepStrictEqual)"
    r"|(?:node:)?assert(?:/strict)? (?:default|ok|\w*[eE]qual)"
    r"|@tangle-network/agent-runtime\S* (?:digestOfGraph|recordGraphRun)"
    r"|lodash(?:-es)? (?:cloneDeep|isEqual)"
)
_SERIALIZERS = ("JSON.stringify", "yaml stringify", "js-yaml dump")
_EXPECT_FUNCTIONS = ("expect", "vitest expect", "@jest/globals expect", "bun:test expect")
_IDENTITY_FUNCTIONS = ("Object.freeze", "Object.seal", "Object.preventExtensions", "Promise.resolve")
_MATCHER, _REGISTRY = "matcher", "registry"

ITERATION_METHODS = frozenset(
    ("map", "flatMap", "forEach", "filter", "find", "findLast", "findIndex", "findLastIndex", "some", "every")
)
_ITEM_METHODS = frozenset(("find", "findLast", "at", "pop", "shift"))
_COPYING_METHODS = frozenset(
    ("filter", "slice", "splice", "concat", "flat", "values", "keys", "with", "toSorted", "toReversed", "toSpliced")
)
_STORING_METHODS = frozenset(("push", "unshift", "splice", "fill", "add"))
_SCALAR_METHODS = frozenset(("join", "includes", "indexOf", "lastIndexOf", "has", "delete", "clear", "toString"))
_MUTATIONS = {"push": PUSH, "sort": REORDER, "reverse": REORDER} | dict.fromkeys(
    ("pop", "shift", "unshift", "splice", "fill", "copyWithin"), "length"
)
_ARRAY_METHODS = ITERATION_METHODS.union(
    _ITEM_METHODS, _COPYING_METHODS, _STORING_METHODS, _SCALAR_METHODS, _MUTATIONS, ("entries", "reduce")
)
_MAP_METHODS = _SCALAR_METHODS.union(("get", "set", "keys", "values", "entries", "forEach"))
_PROMISE_METHODS = ("then", "catch", "finally")
_STRING_TO_ARRAY_METHODS = ("split", "match", "matchAll")
# Inherited methods that return their receiver or attach code to it.
_REFLECTIVE_METHODS = ("valueOf", "bind", "constructor", "__defineGetter__", "__defineSetter__")

type MethodModel = Callable[[CallModel, str, Call], None]


def _qualify_name(function: ExternalName) -> str:
    return f"{function.specifier} {function.name}".lstrip()


def is_read_only(function: ExternalName) -> bool:
    return bool(_READ_ONLY_FUNCTION.fullmatch(_qualify_name(function)))


def _return_array(model: CallModel, call: Call) -> PointsToSet:
    """Make `call` return a new array, and return the set of its items."""
    array = model.heap.allocate_object(Kind.ARRAY, call.site)
    model.heap.add_object(array, call.result)
    return model.heap.get_field(array)


def _add_pair(model: CallModel, call: Call, items: PointsToSet) -> PointsToSet:
    """Add a key-value pair to `items`, and return the set of its two elements."""
    pair = model.heap.allocate_object(Kind.ARRAY, call.site, "pair")
    model.heap.add_object(pair, items)
    return model.heap.get_field(pair)


def call_function(model: CallModel, function: ExternalName, call: Call) -> bool:
    """Add the constraints for `call` of `function`. Return False if it has no model."""
    heap, site, first, name = model.heap, call.site, call.get_argument(0), _qualify_name(function)
    if function.name in REGISTRY_FUNCTIONS:
        heap.add_object(heap.allocate_object(Kind.DATA, site, _REGISTRY), call.result)
    elif is_read_only(function) or (name == "JSON.parse" and len(call.arguments) == 1):
        model.return_data(call)
    elif name in _IDENTITY_FUNCTIONS:
        heap.add_edge(first, call.result)
    elif name in _SERIALIZERS:
        # A replacer is called with each nested value, and its results are traversed too.
        values = heap.compute_reachable(first)
        replacers = heap.compute_reachable(*call.list_arguments(1))
        model.call_values(replacers, call.create_callback([values, values], values, values))
        model.return_data(call)
    elif name in _EXPECT_FUNCTIONS:
        matcher = heap.allocate_object(Kind.OBJECT, site, _MATCHER)
        heap.add_edge(first, heap.get_field(matcher, "\0subject"))
        for target in (call.result, heap.get_field(matcher)):
            heap.add_object(matcher, target)
    elif name == "Array.from" and len(call.arguments) != 1:
        items, results = model.iterate_values(first, site), _return_array(model, call)
        model.call_values(call.get_argument(1), call.create_callback([items], results, call.get_argument(2)))
        if not call.arguments:
            heap.add_edge(items, results)
    elif name in ("Array.from", "Promise.all", "Set", "WeakSet"):
        model.iterate_values(first, site, _return_array(model, call))
    elif name == "Object.keys":
        _return_array(model, call)
    elif name == "Object.values":
        model.load_property(first, ANY_KEY, _return_array(model, call))
    elif name == "Object.entries":
        model.load_property(first, ANY_KEY, _add_pair(model, call, _return_array(model, call)))
    elif name in ("Object.fromEntries", "Map", "WeakMap"):
        created = heap.allocate_object(Kind.MAP if name.endswith("Map") else Kind.OBJECT, site)
        heap.add_object(created, call.result)
        values = heap.get_field(created)
        if created.kind is Kind.MAP:
            values = _add_pair(model, call, values)
        model.iterate_values(model.iterate_values(first, site), site, values)
    elif name == "Object.assign":
        heap.add_listener(first, lambda target: _assign_properties(model, target, call))
    else:
        return False
    return True


def _assign_properties(model: CallModel, target: AbstractObject, call: Call) -> None:
    model.heap.record_mutation(target, ANY_KEY, call.site)
    model.heap.add_object(target, call.result)
    for source in call.list_arguments(1):
        if target.kind in (Kind.EXTERNAL, Kind.NATIVE):
            model.escape_values(source, call.site)
        else:
            model.heap.copy_fields(source, target)


def call_method(model: CallModel, name: str, call: Call) -> None:
    """Add the constraints for `call` of the method `name` on each object of `call.this`."""
    heap = model.heap
    receivers_by_model: dict[MethodModel, PointsToSet] = {}

    def dispatch_receiver(receiver: AbstractObject) -> None:
        method_model = _select_method_model(receiver, name)
        if method_model not in receivers_by_model:
            receivers = receivers_by_model[method_model] = PointsToSet()
            method_model(model, name, call._replace(this=receivers))
        heap.add_object(receiver, receivers_by_model[method_model])

    heap.add_listener(call.this, dispatch_receiver)
    # Primitives are not tracked, and a promise is identified with its value, so these need no receiver.
    if name in _STRING_TO_ARRAY_METHODS:
        _return_array(model, call)
    elif name in _PROMISE_METHODS:
        settled = call.this if name == "then" else model.external_values
        model.call_values(call.get_argument(0), call.create_callback([settled], call.result))
        model.call_values(call.get_argument(1), call.create_callback([model.external_values], call.result))
        if name != "then":
            heap.add_edge(call.this, call.result)
    elif name in ("replace", "replaceAll"):
        model.call_values(call.get_argument(1), call.create_callback([]))


def _select_method_model(receiver: AbstractObject, name: str) -> MethodModel:
    kind = receiver.kind
    if kind is Kind.EXTERNAL and name in RUNNER_NAMES:
        return _call_own_method
    if kind in (Kind.EXTERNAL, Kind.NATIVE) or name in _REFLECTIVE_METHODS:
        return _call_unknown_method
    if receiver.tag == _MATCHER:
        return _ignore_call if name.startswith("to") and name != "toSatisfy" else _call_unknown_method
    if kind in (Kind.FUNCTION, Kind.RUNNER) and name in ("call", "apply"):
        return _call_function_method
    if kind not in (Kind.ARRAY, Kind.MAP, Kind.DATA):
        return _call_own_method
    if name in _PROMISE_METHODS:
        return _ignore_call  # `call_method` adds its constraints
    if receiver.tag == _REGISTRY and name == "register":
        return _call_register
    if name in (_MAP_METHODS if kind is Kind.MAP else _ARRAY_METHODS):
        return _call_map_method if kind is Kind.MAP else _call_array_method
    return _call_own_method if name.isdecimal() else _call_unknown_method


def _call_own_method(model: CallModel, name: str, call: Call) -> None:
    model.call_values(model.load_property(call.this, name), call)


def _call_unknown_method(model: CallModel, name: str, call: Call) -> None:
    model.escape_values(call.this, call.site)
    model.call_external(call)


def _ignore_call(model: CallModel, name: str, call: Call) -> None:
    """Model a method that has no effect on any object."""


def _call_register(model: CallModel, name: str, call: Call) -> None:
    """Model `register` on a prompt registry, which keeps its argument."""
    model.heap.mutate_objects(call.this, REGISTER, call.site)
    model.store_property(call.this, ANY_KEY, call.get_argument(0), call.site)


def _call_array_method(model: CallModel, name: str, call: Call) -> None:
    heap, arrays, site, callback = model.heap, call.this, call.site, call.get_argument(0)
    items = model.iterate_values(arrays, site)
    if name in ITERATION_METHODS:
        results = _return_array(model, call) if name in ("map", "flatMap") else None
        model.call_values(callback, call.create_callback([items, PointsToSet(), arrays], results, call.get_argument(1)))
    elif name in ("sort", "toSorted"):
        model.call_values(callback, call.create_callback([items, items]))
    elif name == "reduce":
        accumulator = PointsToSet()
        heap.add_edge(call.get_argument(1), accumulator)
        if len(call.arguments) < 2:
            heap.add_edge(items, accumulator)
        model.call_values(callback, call.create_callback([accumulator, items, PointsToSet(), arrays], accumulator))
        heap.add_edge(accumulator, call.result)
    elif name == "entries":
        heap.add_edge(items, _add_pair(model, call, _return_array(model, call)))
    if name in _ITEM_METHODS:
        heap.add_edge(items, call.result)
    if name in _COPYING_METHODS:
        heap.add_edge(items, _return_array(model, call))
    if name in ("concat", "flat", "flatMap"):
        model.iterate_values(_return_array(model, call), site, _return_array(model, call))
    for argument in call.list_arguments():
        if name in ("concat", "with", "toSpliced"):
            heap.add_edge(argument, _return_array(model, call))
        elif name in _STORING_METHODS:
            model.store_property(arrays, ANY_KEY, argument, site)
    if name in _MUTATIONS:
        heap.mutate_objects(arrays, _MUTATIONS[name], site)
    if name in ("sort", "reverse", "fill", "copyWithin", "add"):
        heap.add_edge(arrays, call.result)


def _call_map_method(model: CallModel, name: str, call: Call) -> None:
    heap, pairs = model.heap, model.iterate_values(call.this, call.site)
    elements = model.iterate_values(pairs, call.site)
    if name == "set":
        for argument in call.list_arguments():
            model.store_property(pairs, ANY_KEY, argument, call.site)
        heap.add_edge(call.this, call.result)
    elif name == "forEach":
        callback = call.create_callback([elements, elements, call.this], this=call.get_argument(1))
        model.call_values(call.get_argument(0), callback)
    elif name == "get":
        heap.add_edge(elements, call.result)
    elif name not in _SCALAR_METHODS:
        heap.add_edge(pairs if name == "entries" else elements, _return_array(model, call))


def _call_function_method(model: CallModel, name: str, call: Call) -> None:
    inner = call.create_callback([], call.result, call.get_argument(0))
    if name == "call":
        inner = inner._replace(arguments=call.arguments[1:], spread_arguments=call.spread_arguments)
    else:
        inner = inner._replace(spread_arguments=model.iterate_values(call.get_argument(1), call.site))
    model.call_values(call.this, inner)
