"""Ordinary Python that changes the length of a run. Each program is analysed, and then run on the real library."""

import re
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from types import ModuleType, SimpleNamespace

import pytest
from langgraph.pregel._loop import PregelLoop

import graphlint

MAX_REAL_STEPS = 30
HEADER = """\
import collections, contextlib, operator, os
from typing import Annotated, Optional, TypedDict
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import BaseModel
from models import model
class State(TypedDict):
    count: int
    limit: int
    meta: dict
    done: bool
    items: list
def work(state):
    return {"count": state["count"] + 1}
def route(state):
    return END if state["count"] >= 3 else "work"
INPUT = {"count": 0}
"""
WIRING = """\
builder = StateGraph(State)
builder.add_node("work", work).add_edge(START, "work").add_conditional_edges("work", route)
"""
SECTIONS = re.split(r"^## (\w+): (.*)\n", Path(__file__).with_name("soundness_programs.txt").read_text(), flags=re.M)


class StepLimitReached(BaseException):
    pass


def build_program(code):
    before, _, after = code.partition("---\n")
    program = HEADER + before + ("" if "builder = " in before else WIRING) + after
    if "\ngraph = " not in program:
        program += "graph = builder.compile()\n"
    return program if "graph.invoke" in program else program + "graph.invoke(INPUT)\n"


def measure_longest_run(program, monkeypatch):
    """Execute `program`, and return the supersteps of its longest invocation, up to `MAX_REAL_STEPS`."""
    step_counts, finish_superstep = Counter(), PregelLoop.after_tick

    def count_superstep(loop):
        step_counts[loop] += not loop.is_nested and all(task.name != "__start__" for task in loop.tasks.values())
        if step_counts[loop] == MAX_REAL_STEPS:
            raise StepLimitReached
        finish_superstep(loop)

    model = SimpleNamespace(invoke=lambda value: value, fail=lambda: 1 / 0)
    module = ModuleType("program")
    monkeypatch.setattr(PregelLoop, "after_tick", count_superstep)
    monkeypatch.setattr("os.environ", {})
    monkeypatch.setitem(sys.modules, "models", SimpleNamespace(model=model))
    monkeypatch.setitem(sys.modules, "program", module)
    with suppress(StepLimitReached):
        exec(program, vars(module))
    return max(step_counts.values())


@pytest.mark.filterwarnings("ignore:coroutine .ask. was never awaited:RuntimeWarning")
@pytest.mark.filterwarnings("ignore:.return. in a .finally. block:SyntaxWarning")
@pytest.mark.parametrize(
    ("expectation", "code"), list(zip(SECTIONS[1::3], SECTIONS[3::3], strict=True)), ids=SECTIONS[2::3]
)
def test_figure_covers_the_real_run(project, monkeypatch, expectation, code):
    program = build_program(code)
    project({"graph.py": program})
    result = graphlint.check()
    if expectation == "unknown":
        assert [graph.verdict for graph in result.graphs] == ["unknown"]
        return
    figures = [graph.max_steps or graph.max_unattended for graph in result.graphs]
    step_count = measure_longest_run(program, monkeypatch)
    if expectation == "exact":
        assert (figures[-1], [item.rule for item in result.findings if item.severity != "note"]) == (step_count, [])
    else:
        assert max(figures) >= step_count


@pytest.mark.parametrize(
    ("helper", "code"),
    [
        (
            "LIMIT = 3\ndef raise_limit():\n    globals()['LIMIT'] += 1",
            "def work(s):\n    helper.raise_limit()\n    return {'count': s['count'] + 1}\n"
            "def route(s): return END if s['count'] >= helper.LIMIT else 'work'",
        ),
        (
            "import contextlib\n@contextlib.contextmanager\ndef reset(update):\n    yield\n    update['count'] = 0",
            "def work(s):\n    u = {}\n    with helper.reset(u):\n        u['count'] = s['count'] + 1\n    return u",
        ),
        (
            "async def reset(update):\n    update['count'] = 0",
            "async def work(s):\n    u = {}\n    pending = helper.reset(u)\n    u['count'] = s['count'] + 1\n"
            "    await pending\n    return u",
        ),
        (
            "def advance(s):\n    u = {}\n"
            "    any(x or u.update(count=s['count'] + 1) for x in [True, False])\n    return u",
            "def work(s): return helper.advance(s)",
        ),
        (
            "from langgraph.types import Command\nINPUT = {'meta': Command(goto='work')}",
            "def work(s): return s['meta']\ndef route(s): return END\nINPUT = helper.INPUT",
        ),
        (
            "try:\n    from limits import get_limit\nexcept ImportError:\n    def get_limit(): return 99",
            "def route(s): return END if s['count'] >= helper.get_limit() else 'work'",
        ),
    ],
    ids=["globals", "generator", "coroutine", "generator expression", "stored Command", "import fallback"],
)
def test_unmodelled_construct_in_called_module_gives_unknown(project, helper, code):
    limits = "import not_installed\ndef get_limit(): return 3\n"
    project({"graph.py": build_program(f"import helper\n{code}\n"), "helper.py": f"{helper}\n", "limits.py": limits})
    result = graphlint.check()
    assert [graph.verdict for graph in result.graphs] == ["unknown"]
    assert [Path(item.path).name for item in result.findings if item.rule == "undecided"] == ["helper.py"]


def test_unmodelled_construct_in_uncalled_helper_leaves_the_verdict(project):
    helper = "LIMIT = 3\ndef __getattr__(name):\n    globals()[name] = None\n"
    code = "import helper\ndef route(s): return END if s['count'] >= helper.LIMIT else 'work'\n"
    project({"graph.py": build_program(code), "helper.py": helper})
    assert [(graph.verdict, graph.max_steps) for graph in graphlint.check().graphs] == [("proved", 3)]
