"""The steps of a plan in any file form, and the records of plan JSON and catalogs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from graphlint.model import Assumption
from graphlint.source import Place, Where, find_closest_match


class Link(NamedTuple):
    """A resolved reference to a step of the same plan."""

    id: str
    place: Where


class Typo(NamedTuple):
    """A field that the reader ignores because its spelling is not exact."""

    place: Where
    correction: str


class GateRequest(NamedTuple):
    """An ignored key with which the author asks for a human gate."""

    step_id: str
    key: str
    place: Where


class PlanStep(NamedTuple):
    id: str
    place: Where
    dependencies: Sequence[Link] = ()
    gate: Assumption | None = None
    on_reject: Link | None = None
    summary: str = ""
    kind_typo: Typo | None = None
    on_reject_typo: Typo | None = None
    model: str | None = None


class Plan:
    """Invariant: the ids of `steps` are unique, and each link names one of them."""

    tasks_overlap_gates = False  # whether a task can run before the gates of its wave are answered

    def __init__(self, name: str, place: Where) -> None:
        self.name = name
        self.place = place
        self.steps: Sequence[PlanStep] = ()
        self.unnamed_steps: list[Where] = []
        self.implicit_tasks: list[tuple[str, Where]] = []  # the names of the steps that declare no kind
        self.gate_requests: list[GateRequest] = []
        self.missing_steps_place: Where | None = None  # set if the plan has no steps
        self.assumptions: list[Assumption] = []
        self.details: dict[str, Any] = {}  # further keys of the graph's JSON entry

    @property
    def first_gate(self) -> PlanStep | None:
        return next((step for step in self.steps if step.gate), None)


class JsonPlan(Plan):
    """The serialized model, an export, or a bare list of steps."""

    def __init__(self, name: str, place: Where, root: Place, step_list: Place) -> None:
        super().__init__(name, place)
        self.root = root
        self.step_list = step_list
        self.items = [item for item in step_list if isinstance(item.value, dict)]
        self.named_items: list[Place] = []
        self.steps_key_typo: str | None = None
        self.max_retries = 0
        self.has_uncertain_copies = False  # a gate's answer can change which copies of a duplicate id run

    @property
    def max_retries_place(self) -> Place:
        return self.root["metadata"]["max_retries"]

    @property
    def max_attempts(self) -> int:
        return len(self.named_items) * (1 + self.max_retries)


class CatalogPlan(Plan):
    """One workflow of a catalog. An agent can have several steps, so an id has the form `0:researcher`."""

    def __init__(self, entry: Place) -> None:
        super().__init__(entry["name"].text or f"workflow {entry.key}", entry["name"])
        self.entry = entry
        self.ids_by_index = {str(item.key): f"{item.key}:{item['agent'].text or ''}" for item in entry["steps"]}


def get_id(item: Place) -> Place:
    """Return the id of the JSON step `item`. `id` takes precedence over its alias `node_id`."""
    return item["node_id"] if item["node_id"].exists and not item["id"].exists else item["id"]


def find_id_typo(item: Place) -> str | None:
    """Return the key of the JSON step `item` that is a typo of its missing id key."""
    if get_id(item).exists:
        return None
    return find_closest_match("id", item.value) or find_closest_match("node_id", item.value)
