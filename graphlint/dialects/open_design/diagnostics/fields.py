"""Registration of a manifest's schema, keys, ids and references with the shared rules."""

from collections.abc import Iterator, Sequence

from graphlint.dialects import load_builtin_schema
from graphlint.model import Scope
from graphlint.source import Place, find_closest_match, format_list

from ..model import ADDED_ATOMS, ATOMS, COMPONENT_CAPABILITY, Stage
from ..model.catalog import CAPABILITIES, DERIVED_CAPABILITIES

# By OAuth route: the key that it requires.
OAUTH_KEYS = frozendict({"connector": "connectorId", "mcp": "mcpServerId"})

_STAGE_KEYS = ("id", "atoms", "repeat", "until", "onFailure")
_DOCUMENTATION_KEYS = ("name", "title", "label", "description", "comment", "$comment")
# `od` and a surface allow any key, so only typos of the keys that affect a run are reported.
_OD_KEYS = ("pipeline", "taskKind", "genui", "connectors", "capabilities")
_SURFACE_KEYS = ("trigger", "schema", "timeout", "onTimeout", "oauth", "component")
_OPTIONS_SYNONYMS = ("values", "choices", "enum")
_ALL_ATOMS = frozendict.fromkeys((*ATOMS, *ADDED_ATOMS))


def find_key_typo(mapping: Place, key: str) -> Place | None:
    """Return the entry of `mapping` whose key is a typo of the missing `key`."""
    if mapping[key].exists:
        return None
    typo = find_closest_match(key, [other for other, _ in mapping.entries() if other not in _STAGE_KEYS], 0.8)
    return None if typo is None else mapping[typo]


def _find_misplaced_pipelines(root: Place) -> Iterator[Place]:
    """Yield the entries that hold a pipeline or a task kind where the daemon does not read it."""
    od = root["od"]
    for entry in (root["pipeline"], root["stages"], od["stages"]):
        if isinstance(entry.value, (dict, list)):
            yield entry
    for key, entry in root.entries():
        if key not in ("od", "pipeline") and (list(entry["pipeline"]["stages"]) or entry["taskKind"].text):
            yield entry
    for key, entry in od.entries():
        # `unknown-key` reports a typo of `pipeline`.
        if any(stage["atoms"].exists for stage in entry["stages"]) and not find_closest_match(key, ["pipeline"]):
            yield entry


class ManifestFields:
    """Registers the checks, and records which values are invalid, so that their effects are not reported again."""

    def __init__(self, scope: Scope, root: Place, stages: Sequence[Stage]) -> None:
        self._scope, self._od = scope, root["od"]
        violations = scope.expect_shape(root, load_builtin_schema("open-design"))
        self._invalid_paths = {violation.place.path for violation in violations}
        self._invalid_prefixes = {path[:length] for path in self._invalid_paths for length in range(len(path) + 1)}
        self.misplaced_pipelines = list(_find_misplaced_pipelines(root))
        self.surfaces = list(self._od["genui"]["surfaces"])
        self.has_invalid_surface = self._has_invalid_kind_or_trigger()
        declared = [stage for stage in stages if stage.origin == "declared"]
        stage_ids = dict.fromkeys(stage.spec.id for stage in stages) if self._are_ids_known(declared) else None
        self._register_key_typos(self._od, _OD_KEYS)
        self._register_stages(declared)
        self._register_surfaces(stage_ids)
        connectors, servers = self._od["connectors"], self._od["context"]["mcp"]
        connector_ids = [connector["id"] for key in ("required", "optional") for connector in connectors[key]]
        self._register_oauth_route("connector", "connector", connectors, connector_ids)
        self._register_oauth_route("mcp", "MCP server", servers, [server["name"] for server in servers])
        self._register_capabilities()
        self._register_inputs()

    def is_invalid(self, place: Place) -> bool:
        """Return whether `place`, one of its ancestors or one of its descendants violates the schema."""
        if not self._invalid_paths:
            return False
        path = place.path
        has_invalid_ancestor = any(path[:length] in self._invalid_paths for length in range(len(path)))
        return has_invalid_ancestor or path in self._invalid_prefixes

    def has_invalid_atoms(self, stage: Stage) -> bool:
        atoms = stage.get_place("atoms")
        return stage.origin == "declared" and (not atoms.exists or self.is_invalid(atoms))

    def _are_ids_known(self, declared: Sequence[Stage]) -> bool:
        """Return whether the stage ids that the author intended are those of the effective pipeline."""
        if declared:
            return all(stage.spec.id for stage in declared)
        is_invalid = self.is_invalid(self._od["pipeline"]) or self.is_invalid(self._od["taskKind"])
        return not (is_invalid or self.misplaced_pipelines or find_key_typo(self._od, "pipeline"))

    def _has_invalid_kind_or_trigger(self) -> bool:
        if not self.surfaces:
            return self.is_invalid(self._od["genui"]) or bool(find_key_typo(self._od, "genui"))
        entries = (surface[key] for surface in self.surfaces for key in ("kind", "trigger"))
        return any(map(self.is_invalid, entries)) or not all(surface["kind"].exists for surface in self.surfaces)

    def _list_reported_keys(self, mapping: Place) -> list[str]:
        """Return the keys of `mapping` that already have a schema violation, such as a typo of a required key."""
        if not self._invalid_paths:
            return []
        return [key for key, entry in mapping.entries() if entry.path in self._invalid_paths]

    def _register_key_typos(self, mapping: Place, known_keys: Sequence[str]) -> None:
        self._scope.expect_keys(mapping, (*known_keys, *self._list_reported_keys(mapping)))

    def _register_atoms(self, atoms: Place, effect: str) -> None:
        for atom in atoms.list_strings():
            if atom.value not in _ALL_ATOMS:
                help = f"a plugin cannot add atoms; name one of {format_list(ATOMS, 'or', len(ATOMS))}"
                self._scope.refer(atom.value, atom, _ALL_ATOMS, "atom", refused=False, effect=effect, help=help)

    def _register_stages(self, declared: Sequence[Stage]) -> None:
        ids = [(stage.spec.id, stage.place["id"]) for stage in declared if stage.spec.id]
        self._scope.declare("stage id", ids, refused=False, effect="so both stages run and share their audit records")
        for stage in declared:
            self._register_stage_keys(stage)
            self._register_atoms(stage.place["atoms"], "so it is skipped")
        self._register_atoms(self._od["context"]["atoms"], "so 'od plugin doctor' fails")

    def _register_stage_keys(self, stage: Stage) -> None:
        allowed_keys = [key for key, _ in stage.place.entries() if key in _DOCUMENTATION_KEYS or key.startswith("x-")]
        if stage.spec.repeats and (typo := find_key_typo(stage.place, "until")):
            allowed_keys.append(str(typo.key))  # `missing-until` reports it
        known_keys = (*_STAGE_KEYS, *allowed_keys, *self._list_reported_keys(stage.place))
        help = "remove it: stages run in order, and only an 'until' such as 'iterations>=3' limits one"
        self._scope.expect_keys(stage.place, known_keys, near_only=False, help=help)

    def _register_surfaces(self, stage_ids: dict[str, None] | None) -> None:
        scope = self._scope
        ids = [(surface["id"].value, surface["id"]) for surface in self.surfaces if surface["id"].text]
        scope.declare("surface id", ids, refused=False, level="warning")
        for surface in self.surfaces:
            self._register_key_typos(surface, _SURFACE_KEYS)
            self._register_key_typos(surface["trigger"], ("stageId", "atom"))
            stage_id, atom = surface["trigger"]["stageId"], surface["trigger"]["atom"]
            if stage_id.text and stage_ids is not None and stage_id.text not in stage_ids:
                self.has_invalid_surface = True
                effect = "so this surface is never shown"
                scope.refer(stage_id.value, stage_id, stage_ids, "stage", refused=False, effect=effect)
            if atom.text:
                help = "name an atom of the stage, or remove 'atom'"
                scope.refer(atom.value, atom, _ALL_ATOMS, "atom", refused=False, level="warning", help=help)

    def _register_oauth_route(self, route: str, noun: str, container: Place, declared_names: Sequence[Place]) -> None:
        # The daemon checks the name only if the manifest declares at least one.
        if not declared_names or self.is_invalid(container):
            return
        names = dict.fromkeys(name.value for name in declared_names)
        for oauth in (surface["oauth"] for surface in self.surfaces):
            if oauth["route"].text == route and (name := oauth[OAUTH_KEYS[route]]).text:
                self._scope.refer(name.value, name, names, noun)

    def _register_capabilities(self) -> None:
        # The loader warns about the capability of a component too, but `od plugin doctor` requires it.
        has_component = any(surface["component"].exists for surface in self.surfaces)
        known_names = (*CAPABILITIES, COMPONENT_CAPABILITY) if has_component else CAPABILITIES
        for item in self._od["capabilities"].list_strings():
            if item.value in DERIVED_CAPABILITIES or item.value.startswith("mcp:"):
                help = "remove it; the daemon derives it from the pipeline, surfaces and MCP servers"
                self._scope.refer(item.value, item, (), "capability", refused=False, level="note", help=help)
            elif not item.value.startswith("connector:"):
                help = f"remove it; the capabilities are {format_list((*CAPABILITIES, 'connector:ID'), 'and', 20)}"
                self._scope.refer(
                    item.value, item, known_names, "capability", refused=False, level="warning", help=help
                )

    def _register_inputs(self) -> None:
        for item in self._od["inputs"]:
            if not item["options"].exists:
                other_keys = [key for key, _ in item.entries() if key not in _OPTIONS_SYNONYMS]
                help = "list the choices of an input under 'options', with the type 'select'"
                self._scope.expect_keys(item, other_keys, near_only=False, level="note", help=help)
