"""Damaged moves for `simulate --replay` and `--interactive`."""

import io
import json
import sys

import pytest

import graphlint
from graphlint.simulate.trace_format import convert_steps, format_trace
from tests.audit.test_replay import EXAMPLE_GRAPHS
from tests.examples import EXAMPLES

from .assertions import parse_output
from .mutators import SEEDS, UNUSUAL_TOKENS, damage_document, damage_json, damage_text

PATHS = [*EXAMPLE_GRAPHS, "langgraph/publish_report.py"]
REPLY = {"approved": True, "passed": False, "verdict": "pass", "score": 8, "draft_count": 1, "status": "completed"}


def generate_steps(workflow, random):
    run = workflow.start()
    for _ in range(random.randint(1, 12)):
        if run.choices:
            node, move = random.choice(run.choices)
            run.advance(move, node)
    return run.trace


def generate_token(random):
    return random.choice((json.dumps(damage_json(REPLY, random)), random.choice(UNUSUAL_TOKENS)))


@pytest.mark.parametrize("name", PATHS)
def test_damaged_replay_is_applied_or_refused(cli, fuzz, name):
    path = EXAMPLES / name
    workflow = graphlint.load(path)

    def check_case(random):
        steps = generate_steps(workflow, random)
        text = format_trace(workflow.machine, convert_steps(steps))
        json_trace = damage_document([step._asdict() for step in steps], random)
        replay = random.choice((text, damage_text(text, random), f"{text},{generate_token(random)}", json_trace))
        result = cli("simulate", path, f"--replay={replay}", "--format=json")
        (graph,) = parse_output(result)["graphs"]
        assert (result.code, result.err) == (bool(graph["violations"]), "")
        if replay.startswith(text) and text.count(",") == len(steps) - 1 and replay[len(text) :][:1] in ",":
            assert graph["trace"][: len(steps)] == [step._asdict() for step in steps]
        return result.code

    assert fuzz(check_case, SEEDS // 75) == {0, 1}


@pytest.mark.parametrize("name", PATHS)
def test_interactive_session_prints_moves_that_replay_it(cli, fuzz, monkeypatch, name):
    path = EXAMPLES / name
    workflow = graphlint.load(path)

    def check_case(random):
        commands = ["", "1", "2", "99", ":back", ":b", "-", "@", "\\", generate_token(random), generate_token(random)]
        commands += [damage_text(f"{move or '-'}@{node}", random) for node, move in generate_steps(workflow, random)]
        monkeypatch.setattr(sys, "stdin", io.StringIO("\n".join(random.choices(commands, k=20))))
        result = cli("simulate", path, "--interactive")
        *_, status, moves = result.out.splitlines()
        assert result.code in (0, 1) and result.out.replace("\n", "").isprintable()
        if "\\" not in moves:  # the terminal shows a control character as an escape
            replayed = cli("simulate", path, f"--replay={moves.removeprefix('moves: ')}")
            assert (replayed.code, replayed.out.splitlines()[-1]) == (result.code, status)
        return "refused: " in result.out

    assert True in fuzz(check_case, SEEDS // 300)
