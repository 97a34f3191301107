"""Valid Python with subtrees exchanged at random. `GRAPHLINT_FUZZ_SEEDS=20000` makes it a long run."""

import ast
import os
from functools import cache
from random import Random

import pytest

import graphlint

from .test_soundness import SECTIONS, build_program

SEED_COUNT = int(os.environ.get("GRAPHLINT_FUZZ_SEEDS", 200))
BATCH_COUNT = 4
PROGRAMS = [build_program(code) for code in SECTIONS[3::3]]
EXTRA_CODE = """
async def unusual(first, /, *rest, key=lambda: (yield), **options):
    global work
    async with first as (left, *right), rest: del left[key:], options.name
    async for item in {**options, None: [*rest], 1.5: {b"", ...}}: await item(*rest, **options)
    match first:
        case {"count": int(count), **others} | [count, *others] if count: return f"{count!r:>{others}}" @ -~count
    while (line := input()) or not line < 2 <= first: continue
    try: assert {key: value for key, value in options.items() if value}, t"{first}"
    except* ValueError as error: raise
    type Alias[T] = dict[str, T] | None
    builder.add_sequence([work, ("name", route)]).add_edge(["work"], END).compile(interrupt_before="*")
    return [Send("work", first), Command(goto=rest, update=options, graph=Command.PARENT), getattr(first, "a", 0)]
"""


def get_category(node):
    if isinstance(node, ast.stmt):
        return "statement"
    return (
        "expression" if isinstance(node, ast.expr) and isinstance(getattr(node, "ctx", ast.Load()), ast.Load) else None
    )


@cache
def list_donor_nodes(category):
    nodes = (node for program in (*PROGRAMS, EXTRA_CODE) for node in ast.walk(ast.parse(program)))
    return list({ast.dump(node): node for node in nodes if get_category(node) == category}.values())


class SubtreeReplacer(ast.NodeTransformer):
    def __init__(self, random):
        self.random = random

    def visit(self, node):
        category = get_category(node)
        if isinstance(node, (ast.ImportFrom, ast.JoinedStr)):
            return node
        if category is None or self.random.random() > 0.03:
            return self.generic_visit(node)
        donor = self.random.choice(list_donor_nodes(category))
        return [donor, node] if category == "statement" else donor


@pytest.mark.parametrize("batch", range(BATCH_COUNT))
def test_mutated_programs_are_read_without_an_internal_error(project, batch):
    graph_count = 0
    for seed in range(batch, SEED_COUNT, BATCH_COUNT):
        random = Random(seed)
        program = ast.unparse(SubtreeReplacer(random).visit(ast.parse(random.choice(PROGRAMS))))
        project({"graph.py": f"{program}\nStateGraph(dict)\n"})
        result = graphlint.check("graph.py")
        assert not result.faults, (seed, result.faults, program)
        assert all(finding.message and finding.line >= 1 for finding in result.findings), seed
        graph_count += len(result.graphs)
    assert graph_count > SEED_COUNT // BATCH_COUNT
