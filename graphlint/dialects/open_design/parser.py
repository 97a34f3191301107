"""The stages that the daemon runs: declared, inherited from a scenario, or added by the quality floor."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from graphlint.source import Place, SourceError

from .model import CONFIRMED, CRITIC, EMITTED_SIGNALS, Origin, PassBounds, Stage, StageSpec, Surface
from .syntax.until import MAX_LENGTH, LimitError, Until, parse_until

# By the id of the stage that shows them. The key None is the start of the run.
type SurfacesByStage = dict[str | None, list[Surface]]

_DEFAULT_TASK_KIND = "new-generation"
_MEDIA_MODES = ("image", "video", "audio")

_PLAN = StageSpec("plan", ("todo-write",))
_GENERATE = StageSpec("generate", ("file-write", "live-artifact"))
_CRITIQUE = StageSpec("critique", (CRITIC,), True, parse_until("critique.score>=4 || iterations>=3"))
_VERIFY_UNTIL = parse_until("(build.passing && tests.passing) || iterations>=8")
_HANDOFF = StageSpec("handoff", ("handoff",))
_DEFAULT_PIPELINES = {
    _DEFAULT_TASK_KIND: (
        StageSpec("discovery", ("discovery-question-form",)),
        StageSpec("plan", ("direction-picker", "todo-write")),
        _GENERATE,
        _CRITIQUE,
    ),
    "code-migration": (
        StageSpec("import", ("code-import",)),
        StageSpec("tokens", ("design-extract", "token-map")),
        StageSpec("plan", ("rewrite-plan",)),
        StageSpec("verify", ("patch-edit", "build-test"), True, _VERIFY_UNTIL),
        StageSpec("review", ("diff-review",)),
        _HANDOFF,
    ),
    "figma-migration": (
        StageSpec("extract", ("figma-extract",)),
        StageSpec("tokens", ("token-map",)),
        _GENERATE,
        _CRITIQUE,
    ),
    "tune-collab": (
        StageSpec("direction", ("direction-picker",)),
        StageSpec("patch", ("patch-edit",)),
        _CRITIQUE,
        _HANDOFF,
    ),
}


class _StageEntry(NamedTuple):
    spec: StageSpec
    place: Place
    origin: Origin


def get_task_kind(od: Place) -> str:
    return od["taskKind"].text or _DEFAULT_TASK_KIND


def is_media_plugin(od: Place) -> bool:
    return get_task_kind(od) == _DEFAULT_TASK_KIND and od["mode"].text in _MEDIA_MODES


def parse_pipeline(root: Place, ceiling: int) -> tuple[list[Stage], SurfacesByStage]:
    """Return the stages and surfaces of the manifest `root`. A stage makes at most `ceiling` passes."""
    entries = _list_effective_stages(root)
    surfaces = _group_surfaces(root["od"], entries)
    confirming_ids = {id for id, shown in surfaces.items() if any(surface.kind == "confirmation" for surface in shown)}
    stages = []
    get_bounds = cache(PassBounds)  # most stages share a few conditions
    for node, (spec, place, origin) in zip(_generate_node_ids(entries), entries, strict=True):
        signals = frozenset(signal for atom in spec.atoms for signal in EMITTED_SIGNALS.get(atom, ()))
        if None in confirming_ids or spec.id in confirming_ids:
            signals |= {CONFIRMED}
        until = spec.until if spec.is_analyzable else None
        bounds = get_bounds(until, signals, ceiling if spec.repeats else 1)
        stages.append(Stage(node, spec, place, origin, signals, bounds))
    return stages, surfaces


def _list_effective_stages(root: Place) -> list[_StageEntry]:
    od = root["od"]
    get_until = cache(parse_until)
    if declared := [_StageEntry(_parse_stage(item, get_until), item, "declared") for item in od["pipeline"]["stages"]]:
        has_floor = get_task_kind(od) == _DEFAULT_TASK_KIND and not is_media_plugin(od)
        return _apply_quality_floor(declared) if has_floor else declared
    if od["kind"].text == "scenario":
        return []
    specs = (_GENERATE,) if is_media_plugin(od) else _DEFAULT_PIPELINES.get(get_task_kind(od), ())
    place = od["taskKind"] if od["taskKind"].exists else root["name"]
    return [_StageEntry(spec, place, "inherited") for spec in specs]


def _parse_stage(item: Place, get_until: Callable[[str], Until]) -> StageSpec:
    atoms, until = tuple(atom.value for atom in item["atoms"].list_strings()), item["until"]
    help = "simplify it to a few comparisons, joined by '&&' and '||'"
    if len(until.text or "") > MAX_LENGTH:
        raise SourceError(until.at_key().span(), f"this 'until' is longer than {MAX_LENGTH:,} characters", help)
    try:
        condition = get_until(until.value) if until.text else None
    except LimitError as error:
        raise SourceError(until.part(error.start, error.end).span(), str(error), help) from None
    return StageSpec(item["id"].text or "", atoms, item["repeat"].value is True, condition)


def _apply_quality_floor(declared: list[_StageEntry]) -> list[_StageEntry]:
    """Insert `plan` before and `critique` after the first generating stage, each unless a stage has that id."""
    ids = {entry.spec.id for entry in declared}
    for index, entry in enumerate(declared):
        if entry.spec.id == _GENERATE.id and not set(entry.spec.atoms).isdisjoint(_GENERATE.atoms):
            entries = declared.copy()
            if _CRITIQUE.id not in ids:
                entries.insert(index + 1, _StageEntry(_CRITIQUE, entry.place["id"], "floor"))
            if _PLAN.id not in ids:
                entries.insert(index, _StageEntry(_PLAN, entry.place["id"], "floor"))
            return entries
    return declared


def _generate_node_ids(entries: Sequence[_StageEntry]) -> Iterator[str]:
    """Yield a unique id for each entry. The second stage with an id is `id#2`."""
    ids = [entry.spec.id for entry in entries]
    declared_ids, counts = set(ids), Counter[str]()
    for id in ids:
        counts[id] += 1
        while counts[id] > 1 and f"{id}#{counts[id]}" in declared_ids:
            counts[id] += 1
        yield id if counts[id] == 1 else f"{id}#{counts[id]}"


def _group_surfaces(od: Place, entries: Sequence[_StageEntry]) -> SurfacesByStage:
    """Return the declared surfaces, and each automatic surface whose id is unused in any letter case."""
    by_stage: SurfacesByStage = {None: []}
    for item in od["genui"]["surfaces"]:
        surface = Surface(item["id"].text or "", item["kind"].text)
        by_stage.setdefault(item["trigger"]["stageId"].text or None, []).append(surface)
    used_ids = {surface.id.lower() for surfaces in by_stage.values() for surface in surfaces}

    def add_automatic_surface(stage_id: str | None, surface: Surface) -> None:
        if surface.id.lower() not in used_ids:
            used_ids.add(surface.id.lower())
            by_stage.setdefault(stage_id, []).append(surface)

    for spec, _, _ in entries:
        if "diff-review" in spec.atoms:
            add_automatic_surface(spec.id, Surface(f"__auto_diff_review_{spec.id}", "choice"))
    for connector in od["connectors"]["required"]:
        add_automatic_surface(None, Surface(f"__auto_connector_{connector['id'].text}", "oauth-prompt"))
    return by_stage
