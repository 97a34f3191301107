"""Abstract objects, points-to sets, and the worklist solver that propagates objects to a fixed point."""

from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import Enum, auto

from ..module import Function, Site
from ..nodes import ANY_KEY

# Mutations that do not concern one key.
PUSH, REORDER, REGISTER, ESCAPE, EXPORT_ESCAPE = "\0push", "\0reorder", "\0register", "\0escape", "\0export"
_LISTENER_COST = 4  # in units of one propagated object

type Listener = Callable[[AbstractObject], object]
type Mutations = dict[int, dict[str, set[Site]]]  # the mutating sites, by allocating node id and key


class Kind(Enum):
    OBJECT = auto()
    ARRAY = auto()  # or a set; its items are under ANY_KEY
    MAP = auto()  # an array of pairs
    FUNCTION = auto()
    CLASS = auto()  # with all its instances
    DATA = auto()  # a tree of unknown shape that shares no object with the program until one is stored in it
    EXTERNAL = auto()  # any value of code that is not read, and any object that has escaped
    NATIVE = auto()  # a built-in function that is used as a value
    RUNNER = auto()  # `runGraph`


class PointsToSet:
    """The objects that a variable, property or expression may hold.

    Dictionaries serve as ordered sets, so the site that is reported for an escape is the same on every run.
    """

    __slots__ = ("listeners", "objects", "pending", "successors")

    def __init__(self) -> None:
        self.objects: dict[AbstractObject, None] = {}
        self.pending: dict[AbstractObject, None] | None = None
        self.successors: dict[PointsToSet, None] = {}
        self.listeners: list[Listener] = []


@dataclass(eq=False, slots=True)
class Signature:
    function: Function
    this: PointsToSet
    result: PointsToSet = field(default_factory=PointsToSet)
    parameters: list[PointsToSet] = field(default_factory=list)
    rest: PointsToSet | None = None  # the items of the rest parameter
    arguments: PointsToSet | None = None  # the items of `arguments`, if the body uses it


@dataclass(eq=False, slots=True)
class AbstractObject:
    kind: Kind
    site: Site
    tag: str = ""  # distinguishes objects of one kind and site
    fields: dict[str, PointsToSet] = field(default_factory=dict)
    all_fields: PointsToSet | None = None
    copies: list[tuple[AbstractObject, Collection[str]]] = field(default_factory=list)  # target, excluded keys
    signature: Signature | None = None
    hierarchy: PointsToSet | None = None  # of a class: itself, its superclasses and its subclasses


class Heap:
    """Invariant: once `solve` returns True, each edge's target includes its source, and each listener has been
    called exactly once for each object of its set. Sets only grow, so constraints may be added between calls.
    """

    def __init__(self) -> None:
        self.mutations: Mutations = {}
        self._objects: dict[tuple[int, Kind, str], AbstractObject] = {}
        self._dirty_sets: deque[PointsToSet] = deque()
        self._notifications: deque[tuple[Listener, list[AbstractObject]]] = deque()
        self._work = 0

    def allocate_object(self, kind: Kind, site: Site, tag: str = "") -> AbstractObject:
        """Return the same object for the same arguments, which keeps the heap finite."""
        key = site.node.id, kind, tag
        if key not in self._objects:
            created = self._objects[key] = AbstractObject(kind, site, tag)
            if kind in (Kind.DATA, Kind.EXTERNAL):
                self.add_object(created, self.get_field(created))
        return self._objects[key]

    def create_set(self, member: AbstractObject) -> PointsToSet:
        created = PointsToSet()
        self.add_object(member, created)
        return created

    def add_object(self, member: AbstractObject, target: PointsToSet | None) -> None:
        if target is not None:
            self._enqueue_objects({member: None}, target)

    def _enqueue_objects(self, objects: dict[AbstractObject, None], target: PointsToSet) -> None:
        self._work += len(objects)
        if target.pending is None:
            target.pending = {}
            self._dirty_sets.append(target)
        target.pending |= objects

    def add_edge(self, source: PointsToSet, target: PointsToSet | None) -> None:
        """Make `target` a superset of `source`."""
        if target is not None and target is not source and target not in source.successors:
            source.successors[target] = None
            if source.objects:
                self._enqueue_objects(source.objects, target)

    def add_listener(self, source: PointsToSet, listener: Listener) -> None:
        """Call `listener` once for each present and future object of `source`."""
        source.listeners.append(listener)
        if source.objects:
            self._notifications.append((listener, list(source.objects)))

    def solve(self, max_work: int) -> bool:
        """Propagate to a fixed point. Return False if the total work exceeds `max_work` first."""
        while self._work <= max_work:
            if self._notifications:
                listener, objects = self._notifications.popleft()
                self._work += _LISTENER_COST * len(objects)
                for member in objects:
                    listener(member)
            elif self._dirty_sets:
                self._propagate_pending(self._dirty_sets.popleft())
            else:
                return True
        return False

    def _propagate_pending(self, source: PointsToSet) -> None:
        added = dict.fromkeys(member for member in source.pending or () if member not in source.objects)
        source.pending = None
        if added:
            source.objects |= added
            for successor in source.successors:
                self._enqueue_objects(added, successor)
            objects = list(added)
            self._notifications += [(listener, objects) for listener in source.listeners]

    def get_field(self, owner: AbstractObject, key: str = ANY_KEY) -> PointsToSet:
        """Return the set that a store under `key` adds to. All indices share the set of ANY_KEY."""
        if owner.kind in (Kind.DATA, Kind.EXTERNAL) or key.isdecimal():
            key = ANY_KEY
        if key not in owner.fields:
            values = owner.fields[key] = PointsToSet()
            self.add_edge(values, owner.all_fields)
            for target, excluded_keys in owner.copies:
                self._copy_field(values, target, key, excluded_keys)
        return owner.fields[key]

    def read_field(self, owner: AbstractObject, key: str, result: PointsToSet) -> None:
        """Add to `result` all that may have been stored in `owner` under `key`."""
        if key != ANY_KEY and not key.isdecimal():
            self.add_edge(self.get_field(owner, key), result)
            self.add_edge(self.get_field(owner), result)
            return
        if owner.all_fields is None:
            owner.all_fields = PointsToSet()
            for values in owner.fields.values():
                self.add_edge(values, owner.all_fields)
        self.add_edge(owner.all_fields, result)

    def copy_fields(self, sources: PointsToSet, target: AbstractObject, excluded_keys: Collection[str] = ()) -> None:
        """Model a spread of `sources` into `target`."""

        def copy_object(source: AbstractObject) -> None:
            source.copies.append((target, excluded_keys))
            for key, values in list(source.fields.items()):
                self._copy_field(values, target, key, excluded_keys)

        self.add_listener(sources, copy_object)

    def _copy_field(self, values: PointsToSet, target: AbstractObject, key: str, excluded: Collection[str]) -> None:
        # Deferred, because a long chain of spreads would otherwise recurse once for each link.
        if key not in excluded:
            self._notifications.append((lambda owner: self.add_edge(values, self.get_field(owner, key)), [target]))

    def mutate_objects(self, owners: PointsToSet, key: str, site: Site) -> None:
        self.add_listener(owners, lambda owner: self.record_mutation(owner, key, site))

    def record_mutation(self, owner: AbstractObject, key: str, site: Site) -> None:
        self.mutations.setdefault(owner.site.node.id, {}).setdefault(key, set()).add(site)

    def compute_reachable(self, *roots: PointsToSet) -> PointsToSet:
        """Return the objects of `roots` and, transitively, those of their fields."""
        closure = PointsToSet()
        for root in roots:
            self.add_edge(root, closure)
        self.add_listener(closure, lambda owner: self.read_field(owner, ANY_KEY, closure))
        return closure
