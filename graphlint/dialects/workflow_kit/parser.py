"""Parses each kind of file, with the Story that it is bound to, into `Facts`."""

from collections.abc import Iterable
from itertools import pairwise

from graphlint.dialects import load_builtin_schema
from graphlint.model import FileAccessError, Reading
from graphlint.source import Place, SourceError

from .model import STORY_ID, Facts, Page, SavedRun, Story, StoryBinding
from .model.task_graph import (
    APPENDED_IDS,
    DELIVERY_RUNNER,
    LIBRARY_RUNNER,
    NODE_KEYS,
    REVIEW_ID,
    ROLE_CHAINS,
    ROLE_RUNNER,
    VERIFY_ID,
    TaskEdge,
    TaskGraph,
    TaskNode,
    read_id,
)

_GRAPH_KEYS = ("id", "nodes", "edges")
_EDGE_KEYS = ("from", "to")
_PROFILE_KEYS = ("version", "checks", "inputs", "recipe", "requiresG3", "design")
_CHECK_KEYS = ("id", "covers", "argv", "timeoutMs")
_DEFAULT_NAME = "task-graph"


def parse_file(reading: Reading, kind: str) -> Facts:
    """Return the facts of `reading.file`, and register its schemas, declarations and references in `reading`."""
    facts = Facts(reading.file, kind)
    if kind in ("story", "task"):
        _parse_page(reading, facts)
    elif kind in _JSON_PARSERS:
        reading.refuses_bom = True
        _JSON_PARSERS[kind](reading, facts)
    if facts.story:
        _declare_story_ids(reading, facts.story)
    return facts


def _parse_page(reading: Reading, facts: Facts) -> None:
    page: Page
    if facts.kind == "story":
        page = facts.story = Story(facts.file)
    else:
        page = facts.task_page = Page(facts.file.source)
    # A byte-order mark occupies column 1, and so hides a title on the first line.
    reading.refuses_bom = any(title.label.start == 0 for title in page.find_headers(f"# {facts.kind}"))


def _parse_graph(reading: Reading, facts: Facts) -> None:
    root, is_plan = facts.root, facts.kind == "plan"
    if is_plan and root.value is None:
        facts.tasks = TaskGraph("delivery", root, DELIVERY_RUNNER)
        facts.tasks.implicit_nodes.append(TaskNode("implement", "write", root))
        _append_final_checks(facts.tasks, root)
        return
    nodes_key = root["nodes"].at_key()
    place = root["id"] if root["id"].exists else nodes_key
    facts.tasks = TaskGraph(read_id(root["id"]) or _DEFAULT_NAME, place, DELIVERY_RUNNER if is_plan else LIBRARY_RUNNER)
    reading.expect_shape(root, load_builtin_schema("workflow-kit", "" if is_plan else "graph"))
    _parse_nodes_and_edges(reading, facts.tasks, root)
    _expect_keys(reading, [root], _GRAPH_KEYS)
    _expect_keys(reading, root["nodes"], NODE_KEYS)
    _expect_keys(reading, root["edges"], _EDGE_KEYS)
    if is_plan:
        _append_final_checks(facts.tasks, nodes_key)
        _bind_story_option(facts, nodes_key)
        _register_covers(reading, facts, [node["covers"] for node in root["nodes"]])


def _parse_nodes_and_edges(reading: Reading, tasks: TaskGraph, graph: Place) -> None:
    """Add the usable nodes and edges of `graph` to `tasks`. The schema reports the others."""
    items = list(graph["nodes"])
    named_items = [(node_id, item) for item in items if (node_id := read_id(item["id"]))]
    reading.declare("node id", ((node_id, item["id"]) for node_id, item in named_items))
    for node_id, item in named_items:
        access = item["access"].value if item["access"].text in ("read", "write") else None
        tasks.written_nodes.setdefault(node_id, TaskNode(node_id, access, item))
    has_all_ids = bool(items) and len(named_items) == len(items)

    def resolve_endpoint(place: Place) -> str | None:
        node_id = read_id(place)
        # If an id is missing, a reference to it is a consequence of that error and not a second one.
        if node_id is not None and has_all_ids:
            help = "remove this edge: the runner appends that node after all others" if node_id in APPENDED_IDS else ""
            reading.refer(node_id, place, tasks.written_nodes, "node", help=help)
        return node_id if node_id in tasks.written_nodes else None

    edges = graph["edges"]
    unique_edges: dict[tuple[str, str], TaskEdge] = {}
    for item in edges:
        source, target = resolve_endpoint(item["from"]), resolve_endpoint(item["to"])
        if source and target:
            tasks.written_edges.append(TaskEdge(source, target, item))
            unique_edges.setdefault((source, target), tasks.written_edges[-1])
    tasks.edges += unique_edges.values()
    has_all_edges = not edges.exists or (isinstance(edges.value, list) and len(edges.value) == len(tasks.written_edges))
    tasks.is_partial = not (has_all_ids and has_all_edges) or len(tasks.written_nodes) < len(named_items)


def _append_final_checks(tasks: TaskGraph, place: Place) -> None:
    """Add what the runner's `init` adds to a plan: a review after all its nodes, and a verification after that."""
    if not tasks.written_nodes.keys().isdisjoint(APPENDED_IDS):
        tasks.is_partial = True
        return
    source_ids = {edge.source for edge in tasks.edges}
    for node in tasks.nodes:
        if node.id not in source_ids:
            id_place = tasks.get_id_place(node.id) if node.id in tasks.written_nodes else node.place
            tasks.edges.append(TaskEdge(node.id, REVIEW_ID, id_place))
    tasks.implicit_nodes += [TaskNode(node_id, "read", place) for node_id in APPENDED_IDS]
    tasks.edges.append(TaskEdge(REVIEW_ID, VERIFY_ID, place))


def _parse_assignment(reading: Reading, facts: Facts) -> None:
    root, role = facts.root, facts.root["role"]
    chain = ROLE_CHAINS.get(role.text or "", {})
    facts.tasks = TaskGraph(f"role-{role.value}" if chain else facts.file.path.stem, role, ROLE_RUNNER)
    facts.tasks.implicit_nodes += [TaskNode(node_id, access, role) for node_id, access in chain.items()]
    facts.tasks.edges += [TaskEdge(source, target, role) for source, target in pairwise(chain)]
    reading.expect_shape(root, load_builtin_schema("workflow-kit-assignment"))
    if chain:
        _bind_story_path(facts, root["source"], is_story=role.value != "pm")
        _refer_to_story(reading, facts, root["scope"])


def _parse_profile(reading: Reading, facts: Facts) -> None:
    root, checks = facts.root, facts.root["checks"]
    reading.expect_shape(root, load_builtin_schema("workflow-kit-verification"))
    reading.declare("check id", ((check["id"].value, check["id"]) for check in checks if check["id"].text))
    _expect_keys(reading, [root], _PROFILE_KEYS)
    _expect_keys(reading, checks, _CHECK_KEYS)
    _bind_story_option(facts, checks.at_key())
    _register_covers(reading, facts, [check["covers"] for check in checks])


def _parse_run(reading: Reading, facts: Facts) -> None:
    run = facts.run = _build_saved_run(reading, facts)
    facts.tasks = run.tasks
    is_story = not run.is_role or run.assignment["role"].value != "pm"
    _bind_story_path(facts, run.root["story"]["path"], is_story=is_story)
    if run.is_closed:
        facts.story = None
    # A modified Story is reported once, and not again for each id.
    if facts.bound_story is None or run.root["story"]["fingerprint"].text not in facts.bound_story.fingerprints:
        return
    if run.is_role:
        _refer_to_story(reading, facts, run.assignment["scope"])
    elif run.is_graph_valid and not run.is_graph_modified:
        nodes = (node for node in run.tasks.written_nodes.values() if node.id not in APPENDED_IDS)
        _register_covers(reading, facts, [node.place["covers"] for node in nodes])


def _build_saved_run(reading: Reading, facts: Facts) -> SavedRun:
    root, graph, assignment = facts.root, facts.root["graph"], facts.root["assignment"]["value"]
    is_role = root["version"].value == 2 or root["kind"].value == "role"
    tasks = TaskGraph(read_id(graph["id"]) or _DEFAULT_NAME, graph["id"], ROLE_RUNNER if is_role else DELIVERY_RUNNER)
    reading.expect_shape(root, load_builtin_schema("workflow-kit-run"))
    if isinstance(graph.value, dict):
        reading.expect_shape(graph, load_builtin_schema("workflow-kit", "graph"))
    if is_role and isinstance(assignment.value, dict):
        reading.expect_shape(assignment, load_builtin_schema("workflow-kit-assignment"))
    _parse_nodes_and_edges(reading, tasks, graph)
    invalid_keys = {key for violation in reading.schema_violations for key in violation.place.path[:1]}
    return SavedRun(root, facts.project, tasks, invalid_keys)


_JSON_PARSERS = frozendict(
    plan=_parse_graph, graph=_parse_graph, assignment=_parse_assignment, profile=_parse_profile, run=_parse_run
)


def _expect_keys(reading: Reading, places: Iterable[Place], known_keys: tuple[str, ...]) -> None:
    """Register `known_keys` for `places`. A typo of a required key is exempt, since the schema has reported it."""
    reported_keys = {violation.place.key for violation in reading.schema_violations if violation.keyword == "required"}
    keys = tuple(dict.fromkeys((*known_keys, *sorted(map(str, reported_keys)))))
    for place in places:
        reading.expect_keys(place, keys)


def _register_covers(reading: Reading, facts: Facts, covers_lists: list[Place]) -> None:
    facts.covers_lists = covers_lists
    # The runner validates them only when it creates a run.
    _refer_to_story(reading, facts, (item for covers in covers_lists for item in covers), refused=facts.run is None)


def _refer_to_story(reading: Reading, facts: Facts, id_places: Iterable[Place], *, refused: bool = True) -> None:
    story = facts.bound_story
    if story is None or not (story.requirements and story.cases):
        return
    prefixes = "V" if facts.kind == "profile" else "MV"
    known_ids = dict.fromkeys(story_id for story_id in story.items if story_id[0] in prefixes)
    for place in id_places:
        if place.text and STORY_ID.fullmatch(place.text) and place.text[0] in prefixes:
            effect = "since the kit does not parse its line there" if place.text in story.unparsed_items else ""
            reading.refer(place.text, place, known_ids, "id of the Story", refused=refused, effect=effect)


def _declare_story_ids(reading: Reading, story: Story) -> None:
    """An invalid Story prevents a new run, but does not invalidate a graph that refers to it."""
    items = (*story.requirements, *story.cases)
    reading.declare("Story id", ((item.id, item.place) for item in items), refused=False)
    requirement_ids = dict.fromkeys(item.id for item in story.requirements)
    if not requirement_ids:
        return
    for case in story.cases:
        for reference in case.list_requirements():
            if reference.id not in story.unparsed_items:
                reading.refer(reference.id, reference.place, requirement_ids, "requirement under MUST", refused=False)


def _bind_story_option(facts: Facts, place: Place) -> None:
    if path := facts.file.options.get("story"):
        try:
            facts.binding = _load_story(StoryBinding(place, path.name, facts.file.follow(path)))
        except FileAccessError as error:
            facts.binding = StoryBinding(place, path.name, error=str(error))
        facts.story = facts.binding.story


def _bind_story_path(facts: Facts, place: Place, *, is_story: bool) -> None:
    if not read_id(place):
        return
    try:
        binding = StoryBinding(place, place.value, facts.project.open_evidence(place.value))
    except FileAccessError as error:
        binding = StoryBinding(place, place.value, error="" if error.excluded else str(error))
    facts.binding = _load_story(binding) if is_story else binding
    facts.story = facts.binding.story


def _load_story(binding: StoryBinding) -> StoryBinding:
    """Return `binding` with the Story in its file, or with the reason why the file holds none."""
    file = binding.file
    if file is None:
        return binding
    try:
        story = file.get_or_build((__name__, file.path), lambda: Story(file))
    except SourceError as error:
        return binding._replace(error=f"cannot be read: {error.message}")
    if story.find_headers("# Story") or story.items:
        return binding._replace(story=story)
    return binding._replace(error="is not a Story: it has no '# Story:' line and no M or V id")
