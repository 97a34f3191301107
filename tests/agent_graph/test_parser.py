"""All forms give one model, and no input gives a traceback."""

import json
import math
import re
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, settings, strategies

import graphlint
from benchmarks.generators.agent_graph import SHAPES
from graphlint.dialects.agent_graph.model import parse_cap, parse_handle
from graphlint.dialects.agent_graph.syntax.typescript import project as project_module
from graphlint.testing import load_cases

from .builders import build_star

CORPUS = Path(__file__).parents[2] / "corpus"
CASES = load_cases(CORPUS / "agent-graph")
DATA_FORM, *READABLE = (case for case in CASES if case.name.startswith("readable/"))
GRAPH = next(case for case in CASES if case.name == "unreadable/healthy").files["graph.ts"]


def summarize_directory(directory):
    """Return the findings and the model of `directory`, without positions."""
    (workflow,) = graphlint.load_all(directory)
    findings = sorted((f.rule, f.severity, f.message, f.help) for f in graphlint.check([directory]).findings)
    bounds = [bound[:4] for bound in workflow.bounds]
    return (
        findings,
        [node.id for node in workflow.nodes],
        list(map(str, workflow.edges)),
        bounds,
        workflow.prove().worst_run,
    )


def replace_cap(expression, prelude=""):
    return prelude + "\n" + GRAPH.replace("maxTraversals: 2", f"maxTraversals: {expression}", 1)


@pytest.mark.parametrize("case", READABLE, ids=str)
def test_typescript_matches_data_form(case, tmp_path):
    DATA_FORM.write(tmp_path / "data")
    case.write(tmp_path / "code")
    assert summarize_directory(tmp_path / "code") == summarize_directory(tmp_path / "data")


@pytest.mark.parametrize("nodes", [10, 300])
def test_generated_forms_are_equivalent(nodes, project):
    summaries = []
    for name, shape in SHAPES.items():
        directory = project({f"{name}/{path}": text for path, text in shape(nodes, nodes).items()}) / name
        summaries.append(summarize_directory(directory))
    assert (summaries[0][0], len(summaries[0][1])) == ([], nodes)
    assert all(item == summaries[0] for item in summaries)


def test_example_has_no_findings():
    result = graphlint.check([CORPUS / "examples" / "agent-graph"])
    assert (list(result.findings), [(graph.name, graph.max_steps) for graph in result.graphs]) == (
        [],
        [("releaseNotes", 8)],
    )


@pytest.mark.parametrize(
    ("expression", "prelude", "cap"),
    [
        ("2 ** 3 - 10 / 2 % 3", "", 6),
        ("0b11 + 0o7 + 1e1", "", 20),
        ("null ?? (0 || 4)", "", 4),
        ("1 === true ? 1 : '1' == 1 ? 5 : 9", "", 5),
        ("Math.min(Math.ceil(2.5), 7)", "", 3),
        ("`${1}${'2'}`", "", 12),
        ("undefined", "", 32),
        ("third", "const [, , third = 7] = [1, 2]", 7),
        ("rest.b", "const { a, ...rest } = { a: 1, b: 6 }", 6),
        ("rest.a", "const { a, ...rest } = { a: 1, b: 6 }", 32),
        ("count(1, ...[2, 3])", "const count = (...all) => all.length", 3),
        ("add(1)(4)", "const add = (a) => (b) => a + b", 5),
        ("sum(4)", "function sum(n) { if (n <= 0) { return 0 } else return n + sum(n - 1) }", 10),
        ("Array.from({ length: 5 }, (_, i) => i).filter((i) => i % 2).concat(7, [8]).slice(1).length", "", 3),
        ("[1, 2].flatMap((n) => [n, n * 3])[3]", "", 6),
        ("limits.cap()", "const limits = Object.freeze({ cap() { return 4 } })", 4),
        ("cap", "const cap = 3; { const cap = 9 }; function f(cap) { cap = 8 }", 3),
        ("limits.cap", "const limits = { cap: 3, other: 1 }; limits.other++", 3),
    ],
)
def test_expression_has_javascript_value(expression, prelude, cap, project):
    project({"graph.ts": replace_cap(expression, prelude)})
    assert graphlint.load("graph.ts").bounds[0].limit == cap


@pytest.mark.parametrize(
    "prelude",
    [
        "const limits = { cap: 1 }; const same = limits; same['cap'] = 9",
        "const limits = { cap: 1 }; let same; same = limits; same.cap++",
        "const limits = { cap: 1 }; [limits.cap] = [9]",
        "const limits = { cap: 1 }; ({ a: limits.cap } = other)",
        "const limits = { cap: 1 }; (limits as any).cap = 9",
        "const limits = { cap: 1 }; (limits.cap as number) = 9",
        "const limits = { cap: 1 }; const get = () => limits; get().cap = 9",
        "const limits = { cap: 1 }; [limits].find(Boolean)!.cap = 9",
        "const limits = { cap: 1 }; for (const [, item] of [limits].entries()) item.cap = 9",
        "const limits = { cap: 1 }; const set = (...all) => { all[0].cap = 9 }; const via = (x) => set(x); via(limits)",
        "const limits = { cap: 1 }; const box = { limits }; box.limits.cap = 9",
        "const limits = { cap: 1 }; const box = {}; box.held = limits; box.held.cap = 9",
        "const limits = { cap: 1 }; const all = []; all.push(limits); all[0].cap = 9",
        "const limits = { cap: 1, raise() { this.cap = 9 } }; limits.raise()",
        "const limits = { cap: 1 }; const tools = { raise(it) { it.cap = 9 } }; tools.raise(limits)",
        "const limits = { cap: 1 }; import { merge } from 'lodash'; merge(limits, overrides)",
        "const limits = { get cap() { return 1 } }",
        "if (a) { var limits = { cap: 1 } }",
        "let limits = { cap: 1 }; for (limits of all) {}",
        "const make = async () => ({ cap: 1 }); const limits = make()",
        "function make() { for (const n of all) return { cap: n }; return { cap: 1 } }; const limits = make()",
        "const limits = { cap: 1 }; class Tuner { held = limits; tune() { this.held.cap = 9 } }",
        "declare const limits: Limits",
    ],
)
def test_mutable_cap_gives_unknown(prelude, project):
    project({"graph.ts": replace_cap("limits.cap", prelude)})
    result = graphlint.check(["."])
    assert ([f.rule for f in result.findings if f.severity != "note"], result.graphs[0].verdict) == (
        ["undecided"],
        "unknown",
    )


def build_doubling_chain(first, next):
    return f"const v0 = {first}\n" + "".join(f"const v{n + 1} = {next.replace('@', f'v{n}')}\n" for n in range(45))


@pytest.mark.parametrize(
    ("expression", "prelude", "expected_text"),
    [
        ("[" * 50_000 + "]" * 50_000, "", "nested more than 100 deep"),
        ("{a:" * 5000 + "1" + "}" * 5000, "", "nested more than 100 deep"),
        ("1 + " * 5000 + "1", "", "nested more than 100 deep"),
        ("f(" * 500 + "1" + ")" * 500, "const f = (x) => x", "nested more than 100 deep"),
        ("f([1])", "const f = (xs) => xs.map(({ [f(xs)]: x }) => x)[0]", "nested more than 100 deep"),
        ("v500", "const v0 = 1\n" + "".join(f"const v{n + 1} = v{n}\n" for n in range(500)), "nested more than 100"),
        ("[" * 50_000, "", "not valid TypeScript"),
        ("v45.length", build_doubling_chain("[1]", "[...@, ...@]"), "steps"),
        ("v45", build_doubling_chain("'x'", "@ + @"), "steps"),
        ("Array.from({ length: 1e12 }).length", "", "not evaluated"),
    ],
    ids=lambda value: value[:20],
)
def test_oversized_input_gives_located_finding(expression, prelude, expected_text, project):
    project({"graph.ts": replace_cap(expression, prelude)})
    result = graphlint.check(["."])
    assert [graph.verdict for graph in result.graphs] == ["unknown"]
    assert any(expected_text in f.message and f.severity != "note" and f.column > 1 for f in result.findings)


@pytest.mark.parametrize(("start", "line_end"), [("\ufeff", "\r\n"), ("", "\r")])
def test_line_endings_and_bom_preserve_positions(start, line_end, project):
    text = replace_cap("0", "// Révisé")
    project({"plain.ts": text, "saved.ts": start + text.replace("\n", line_end)})
    plain, saved = ((f.rule, f.line, f.column) for f in graphlint.check(["."]).findings if f.severity == "error")
    assert plain == saved


def test_long_reexport_chain_gives_unknown(project):
    files = {f"m{n}.ts": f"export {{ CAP }} from './m{n + 1}'\n" for n in range(40)}
    project({**files, "graph.ts": replace_cap("CAP", "import { CAP } from './m0'")})
    assert "more than 32 files" in graphlint.load_all("graph.ts")[0].prove().reason


def test_only_candidate_files_are_parsed(project, monkeypatch):
    parsed, module = [], project_module.Module
    monkeypatch.setattr(project_module, "Module", lambda source: parsed.append(source.path.name) or module(source))
    others = {"app.ts": "const nodes = [], edges = []", "types.d.ts": GRAPH, "ui.ts": "class AgentGraphView {}"}
    project({"graph.ts": GRAPH, **others})
    assert len(graphlint.check(["."]).graphs) == 1
    assert parsed == ["graph.ts"]


@pytest.mark.parametrize("seed", range(4))
def test_mutated_typescript_never_crashes(seed, project):
    random = Random(seed)
    for case in random.choices([case for case in CASES if case.file == "graph.ts"], k=80):
        tokens = re.findall(r"\w+|'[^'\n]*'|\s+|\.\.\.|=>|.", case.files["graph.ts"])
        for _ in range(random.randint(1, 3)):
            at = random.randrange(len(tokens))
            similar = [token for token in tokens if token[0].isalnum() == tokens[at][0].isalnum()]
            tokens[at] = random.choice(
                [*similar[:: 1 + len(similar) // 40], " ", "null", "[]", "{}", "-1", "(() => 1)"]
            )
        project({**case.files, "graph.ts": "".join(tokens)})
        assert not graphlint.check(["graph.ts"], hook=True).faults


@pytest.mark.parametrize("seed", range(4))
def test_mutated_data_never_crashes(seed, project):
    random = Random(seed)
    invalid_values = [
        None,
        True,
        -1,
        0,
        2.5,
        10**400,
        1e308,
        "",
        "lead",
        "x",
        "${params.a}",
        [],
        [[]],
        ["a"],
        {},
        {"kind": []},
    ]
    for _ in range(80):
        data = build_star(
            {"a": 2, "b": 1}, {"x": ["a"]}, {"t": ["b"]}, budget={"maxUsd": 1, "deadlineMs": 9}, maxTurns=2
        )
        data["options"] |= {"perWorker": {"maxTokens": 1, "maxIterations": 1}, "workerSlots": 2, "registry": ["a/v1"]}
        if random.random() < 0.3:
            del data["options"]
            data["params"] = {"a": {"default": 1}}
        for _ in range(random.randint(1, 3)):
            owner, key = {"": data}, ""
            while isinstance(owner[key], (dict, list)) and owner[key] and (not key or random.random() < 0.8):
                owner = owner[key]
                key = random.choice(list(owner) if isinstance(owner, dict) else range(len(owner)))
            owner[key] = json.loads(json.dumps(random.choice(invalid_values)))
        project({"graph.json": json.dumps(data)})
        assert not graphlint.check(["graph.json"], dialect="agent-graph").faults


@pytest.mark.parametrize(
    ("value", "cap"),
    [
        *((None, 32), (2.1, 3), (-math.inf, 0), (True, 1), ("", 0), (" 0x10 ", 16), ("1e1", 10), ([], 0), (["3"], 3)),
        *((value, None) for value in (math.nan, "Infinity", "inf", "1_0", "٣", {}, [1, 2], [True], 10**400)),
    ],
    ids=lambda value: str(value)[:10],
)
def test_parse_cap_follows_javascript_coercion(value, cap):
    assert parse_cap(value) == cap


@settings(max_examples=300)
@given(strategies.text("av/01٣"))
def test_parse_handle_matches_grammar(text):
    found = re.fullmatch(r"(.+)/v([0-9]+)", text)
    assert parse_handle(text) == (found and (found[1], str(int(found[2]))))
