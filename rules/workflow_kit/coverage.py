"""Whether a plan or a verification profile covers every id of its Story."""

import re
from collections.abc import Iterator
from functools import cache

from graphlint import Problem, Related, rule
from graphlint.dialects.workflow_kit.diagnostics import build_intended_dag
from graphlint.dialects.workflow_kit.graph import KitGraph
from graphlint.dialects.workflow_kit.model import RESTORE_HELP, STORY_ID, Dag, Facts, Story
from graphlint.model import Reachability
from graphlint.source import Place, format_list, quote_value

_COVERING_KINDS = ("plan", "profile")
_LOOSE_ID = re.compile(r"([MV])[-_ ]?0*+([0-9]*+)", re.IGNORECASE)


def _get_covering_items(facts: Facts) -> Place:
    root = facts.root["graph"] if facts.run else facts.root
    return root["checks" if facts.kind == "profile" else "nodes"]


def _normalize_ids(text: str) -> set[str]:
    """Return the Story ids in `text` in a normal form, in which `m1`, `M-1` and `M01` are equal."""
    return {f"{prefix.upper()}{digits}" for prefix, digits in _LOOSE_ID.findall(text)}


@rule("inventory-coverage", "error", dialect="workflow-kit", kinds=[*_COVERING_KINDS, "run"], refuses=True)
def check_inventory_coverage(facts: Facts) -> Iterator[Problem]:
    """An id of the Story is covered by no node of the plan, or a V id by no check of the profile.

    A saved run names its Story. For a plan or a profile, give it with `--story FILE` or the setting `story`. An
    id in `covers` that the Story lacks is an `unknown-reference`.
    """
    story, covers_lists = facts.bound_story, facts.covers_lists
    if (
        story is None
        or not covers_lists
        or not all(isinstance(covers.value, list) and covers.value for covers in covers_lists)
    ):
        return
    covered = {item.value for covers in covers_lists for item in covers.list_strings()}
    # A misspelt id has already been reported as an unknown reference.
    misspelt_ids = {normal_id for text in covered if text not in story.items for normal_id in _normalize_ids(text)}
    item_kind = "check" if facts.kind == "profile" else "node"
    for story_id, place, _ in story.items.values():
        if (
            (item_kind == "node" or story_id[0] == "V")
            and story_id not in covered
            and misspelt_ids.isdisjoint(_normalize_ids(story_id))
        ):
            yield Problem(
                _get_covering_items(facts).at_key(),
                f"no {item_kind} covers {quote_value(story_id)} of the Story",
                RESTORE_HELP
                if facts.run
                else f"add {quote_value(story_id)} to the 'covers' of the {item_kind} that is responsible for it",
                refused=facts.run is None,
                related=[Related(place, "declared here")],
                node=story_id,
            )


@rule("coverage-not-checked", "note", dialect="workflow-kit", kinds=_COVERING_KINDS)
def check_coverage_not_checked(facts: Facts) -> Iterator[Problem]:
    """No Story was given, so `covers` was not compared with one.

    The runner refuses a plan or a profile that leaves an id uncovered. To give each plan its own Story, set
    `story` in per-path overrides.
    """
    items = _get_covering_items(facts)
    if facts.binding is None and items.value:
        mentions = [mention.value for item in items for mention in item["covers"].list_strings()]
        prefixes = {mention[0] for mention in mentions if STORY_ID.fullmatch(mention)}
        missing = [prefix for prefix in "MV" if prefixes and prefix not in prefixes and facts.kind == "plan"]
        detail = f"; no node covers any {missing[0]} id, and every Story has one" if missing else ""
        message = f"coverage was not checked, since no Story was given{detail}"
        yield Problem(items.at_key(), message, "name the Story with --story FILE, or the setting 'story'", node="")


@rule("nominal-coverage", "note", dialect="workflow-kit", kinds=["plan"])
def check_nominal_coverage(graph: KitGraph, facts: Facts) -> Iterator[Problem]:
    """An id is covered, but by no node that could deliver it.

    The runner accepts one mention anywhere. This reports an M id that only readers cover, and a V id whose
    nodes all run before a writer of the requirement that it verifies.
    """
    dag = build_intended_dag(graph.tasks, facts.root)
    accesses = {node.access for node in graph.tasks.written_nodes.values()}
    if dag is None or None in accesses or "write" not in accesses:
        return
    mentions: dict[str, dict[int, Place]] = {}  # by Story id and then by node, the last to run first
    for node in reversed(dag.order):
        if written_node := graph.tasks.written_nodes.get(dag.ids[node]):
            for mention in written_node.place["covers"].list_strings():
                mentions.setdefault(mention.value, {})[node] = mention
    writers = {story_id: [node for node in nodes if not dag.is_reader[node]] for story_id, nodes in mentions.items()}
    for story_id, places in mentions.items():
        if story_id.startswith("M") and STORY_ID.fullmatch(story_id) and not writers[story_id]:
            message = f"{quote_value(story_id)} is covered only by readers, which cannot implement it"
            yield Problem(
                next(iter(places.values())), message, "add it to the writer that implements it", node=story_id
            )
    if facts.story:
        yield from _find_early_cases(facts.story, dag, mentions, writers)


def _find_early_cases(
    story: Story, dag: Dag, mentions: dict[str, dict[int, Place]], writers: dict[str, list[int]]
) -> Iterator[Problem]:
    """Yield each V id whose nodes are all ancestors of the last writer of a requirement that it verifies."""
    get_paths = cache(lambda: Reachability(dag.order, dag.successors.__getitem__))
    for case in story.cases:
        if not (places := mentions.get(case.id)):
            continue
        last_node = next(iter(places))
        for requirement in case.list_requirements():
            writer = next(iter(writers.get(requirement.id, ())), last_node)
            if dag.ranks[writer] > dag.ranks[last_node] and all(get_paths().has_path(node, writer) for node in places):
                names = format_list(dag.ids[node] for node in places)
                message = (
                    f"{quote_value(case.id)} is covered only by {names}, "
                    f"before {quote_value(requirement.id)} is written"
                )
                help = f"add it to {quote_value(dag.ids[writer])}, or a later node"
                yield Problem(places[last_node], message, help, node=case.id)
                break
