"""Edits to each dialect's example: those that are harmless, and those that need review."""

import json

import pytest

from benchmarks.generators import agent_graph, graph_plan, workflow_kit
from tests.examples import EXAMPLES

ATOMIC, CONDUCTOR, TYPESCRIPT = "atomic/release.yaml", "conductor/fix-bug.yaml", "agent-graph/release-notes.ts"
SKILL, OPEN_DESIGN = "graph-plan/publish-release/SKILL.md", "open-design/open-design.json"
KIT_PLAN, KIT_STORY = "workflow-kit/export.plan.json", "workflow-kit/export.story.md"
STAR, PLAN, CATALOG, BPMN = "star/star.json", "plan/plan.json", "catalog/catalog.yaml", "bpmn/process.bpmn"
GENERATORS = {
    "star": agent_graph.SHAPES["data"],
    "plan": graph_plan.SHAPES["plan"],
    "catalog": graph_plan.SHAPES["catalog"],
    "bpmn": graph_plan.SHAPES["bpmn"],
    "kit": workflow_kit.generate_fan,
}


def read_example(directory_name):
    if directory_name in GENERATORS:
        return GENERATORS[directory_name](6, 0)
    directory = EXAMPLES / directory_name
    return {str(path.relative_to(directory)): path.read_text() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def review_edit(review):
    def replace_and_review(path, old_text, new_text):
        directory_name, name = path.split("/", 1)
        files = read_example(directory_name)
        assert old_text in files[name]
        return review(files, {name: files[name].replace(old_text, new_text, 1)})

    return replace_and_review


@pytest.mark.parametrize(
    ("path", "old_text", "new_text"),
    [
        (ATOMIC, "Deploy the approved", "Publish the approved"),
        (ATOMIC, "flow:\n", "# The edges.\n\nflow:\n"),
        (ATOMIC, "'change --> test'", "change  -->  test"),
        (ATOMIC, "[run, verify]", "\n      - run\n      - verify"),
        (ATOMIC, "at most 2 rounds", "at most 1 round"),
        (ATOMIC, "      Deploy the approved", "      Interview: which region?\n\n      Deploy the approved"),
        (CONDUCTOR, "Fix this bug:", "Repair this defect:"),
        (CONDUCTOR, "agents:\n", "# The steps.\nagents:\n"),
        (CONDUCTOR, "{{ output.kind == 'bug' }}", "{{output.kind=='bug'}}"),
        (CONDUCTOR, "max_iterations: 12", "max_iterations: 11"),
        (CONDUCTOR, "max_iterations: 12", "max_iterations: 12\n    timeout_seconds: 60"),
        (CONDUCTOR, "max_iterations: 12", "max_iterations: 12\n    budget_usd: 5\n    budget_mode: enforce"),
        (TYPESCRIPT, "Report each claim", "List every claim"),
        (TYPESCRIPT, "export const write", "// Runs the graph.\nexport   const write"),
        (TYPESCRIPT, "'fixes-writer'] as const", '"fixes-writer",\n] as const;'),
        (TYPESCRIPT, "maxTraversals: 2", "maxTraversals: 1"),
        (TYPESCRIPT, "maxTurns: 12", "maxTurns: 10"),
        (TYPESCRIPT, "30 * 60_000", "20 * 60_000"),
        (CONDUCTOR, "\"{{ output.kind == 'bug' }}\"", "'{{ output.kind == \"bug\" }}'"),
        (STAR, '"perWorker"', '"maxTurns": 1, "perWorker"'),
        (STAR, "A report", "A summary"),
        (SKILL, "Upload the archives, and tag", "Upload the **signed** archives,\nand tag"),
        (SKILL, "Test a release candidate", "Check a release candidate"),
        (SKILL, "### Step 1: build\n", "<!-- First. -->\n\n### Step 1: build\n\n"),
        (PLAN, "Do part 1", "Complete part 1"),
        (CATALOG, "Do part 1", "Complete part 1"),
        (BPMN, '<process id="generated">', "<!-- Generated. -->\n<process  id='generated'>"),
        (OPEN_DESIGN, "Who reads these notes?", "Who is the audience?"),
        (OPEN_DESIGN, "iterations>=4", "iterations >= 3"),
        (KIT_PLAN, "Add a download button", "Put a download button"),
        (KIT_PLAN, '{ "from": "renderer", "to": "endpoint" }', '{"to": "endpoint",\n"from": "renderer"}'),
    ],
)
def test_harmless_edit_needs_no_review(review_edit, path, old_text, new_text):
    assert review_edit(path, old_text, new_text) == []


@pytest.mark.parametrize(
    ("path", "old_text", "new_text", "expected"),
    [
        (ATOMIC, "at most 2 rounds", "at most 20 rounds", "(counter of 'change'): 2 -> 20"),
        (ATOMIC, "flow:\n", "flow:\n  - 'test -->|urgent| deploy'\n", "'deploy' can now be reached without the gate"),
        (
            ATOMIC,
            "|revise| change",
            "|revise| deploy",
            "the answer 'revise' of the gate 'approve' can now reach 'deploy'",
        ),
        ("atomic/write-docs.yaml", "Interview: show the page, and ask", "Decide", "gate removed: 'sign-off'"),
        (ATOMIC, "Output contract: failures.", "direct end: give up.", "nodes that can end the run: added 'test'"),
        (ATOMIC, "direct end:", "Or", "a run can no longer end as 'ended'"),
        (ATOMIC, "[run, verify]", "[run, write]", "phases.test.operations: removed 'verify'; added 'write'"),
        (ATOMIC, "constraints:\n", "constraints:\n  - Push to main.\n", "constraints: added 'Push to main.'"),
        (ATOMIC, "flow:\n", "# graphlint: ignore-file[fan-out]\nflow:\n", "ignore added: ignore-file[fan-out]"),
        (ATOMIC, "flow:\n", "flow: [\n", "verdict: gated -> unknown"),
        (CONDUCTOR, "drop, route: $end", "drop, route: open_pull_request", "the answer 'drop' of the gate 'approve'"),
        (CONDUCTOR, "    reason: The tests still fail after three attempts.\n", "", "agents.give_up.reason removed"),
        (CONDUCTOR, "label: Open it", "label: Cancel", "agents.approve.options.0.label: 'Open it' -> 'Cancel'"),
        (CONDUCTOR, "status: failed", "status: success", "agents.give_up.status: 'failed' -> 'success'"),
        (CONDUCTOR, "name: fix\n", "name: fix\n    model: tiny\n", "agents.fix.model added: 'tiny'"),
        (CONDUCTOR, "command: pytest", "command: 'true'", "agents.tests.command: 'pytest' -> 'true'"),
        (CONDUCTOR, "tests.output.stdout", "tests.output.stderr", "agents.fix.prompt: removed"),
        (CONDUCTOR, "== 'bug'", "== ' bug'", "agents.triage.routes.0.when"),
        (CONDUCTOR, "max_iterations: 12", "max_iterations: 13", "max_iterations: 12 -> 13"),
        (CONDUCTOR, "max_iterations: 12", "max_iterations: 4", "a run can now end as 'limit'"),
        (CONDUCTOR, "max_iterations: 12", "max_iterations: ${LIMIT:-12}", "max_iterations: 12 -> '${LIMIT:-12}'"),
        (TYPESCRIPT, "maxTokens: 200_000", "maxTokens: 200_001", "budget.maxTokens: 200000 -> 200001"),
        (TYPESCRIPT, "acme-large", "acme-small", "model.default: 'acme-large' -> 'acme-small'"),
        (TYPESCRIPT, "&& out.includes('## Fixes')", "|| true", "code: removed"),
        (STAR, '"maxTokens": 10000\n', '"maxTokens": 9000\n', "options.perWorker.maxTokens: 10000 -> 9000"),
        (SKILL, "publish [depends_on: approve]", "publish [depends_on: test]", "'rejected' of the gate 'approve'"),
        (SKILL, "Upload the archives", "**Agent**: `root`\nUpload the archives", "body: added '**Agent**: `root`'"),
        (PLAN, '"kind": "task"', '"kind": "task", "model_id": "tiny"', "steps.work-0.model_id added: 'tiny'"),
        (CATALOG, "agent: worker-1", "agent: root", "root"),
        (BPMN, 'name="Part 1"', 'name="Part 1" implementation="shell"', "shell"),
        (OPEN_DESIGN, '"patch-edit", ', "", "od.pipeline.stages.critique.atoms: removed 'patch-edit'"),
        (OPEN_DESIGN, "score>=4.5", "score>=1", "od.pipeline.stages.critique.until"),
        (OPEN_DESIGN, "iterations>=4", "iterations>=5", "most steps: 8 -> 9"),
        (OPEN_DESIGN, '"fs:write"', '"fs:write", "network"', "od.capabilities: added 'network'"),
        (KIT_PLAN, "Request it as the owner, and as another customer", "None", "nodes.endpoint.verify"),
        (KIT_STORY, "cannot download", "can download", "content: removed"),
    ],
)
def test_edit_is_reported_for_review(review_edit, path, old_text, new_text, expected):
    messages = review_edit(path, old_text, new_text)
    assert any(expected in message for message in messages), messages


WORKFLOW = """workflow: {name: w, entry_point: a, input: {rounds: {type: number, required: false, default: 3}}}
agents:
  - name: a
    prompt: !file prompt.md
    routes: [{to: a, when: "{{ context.iteration < workflow.input.rounds }}"}, {to: b}]
  - {name: b, type: script, command: sh, stdin: !file script.md}
"""
WORKFLOW_FILES = {"w.yaml": WORKFLOW, "prompt.md": "Work.\n", "script.md": "make\n"}


def test_input_default_needs_review(review):
    messages = review(WORKFLOW_FILES, {"w.yaml": WORKFLOW.replace("default: 3", "default: 300")})
    assert "workflow.input.rounds.default: 3 -> 300" in messages


def test_removed_time_and_money_limits_need_review(review):
    limits = "entry_point: a, limits: {timeout_seconds: 600, budget_usd: 5, budget_mode: enforce},"
    assert review(WORKFLOW_FILES | {"w.yaml": WORKFLOW.replace("entry_point: a,", limits)}, WORKFLOW_FILES) == [
        "workflow.limits.timeout_seconds removed: 600",
        "workflow.limits.budget_usd removed: 5",
        "workflow.limits.budget_mode removed: 'enforce'",
    ]


def test_included_file_is_classified_by_its_key(review):
    assert review(WORKFLOW_FILES, {"prompt.md": "Work carefully.\n"}) == []
    assert review(WORKFLOW_FILES, {"script.md": "make deploy\n"}) == [
        "agents.b.stdin: removed 'make'; added 'make deploy'"
    ]


def test_imported_typescript_module_is_compared(review):
    files = agent_graph.SHAPES["typescript-factories"](4, 0)
    assert review(files, {"agents.ts": f"// A factory.\n{files['agents.ts']}"}) == []
    assert review(files, {"agents.ts": files["agents.ts"].replace("cli-base", "shell")}) != []


PLUGIN = """
import graphlint
from graphlint.model import Claim, Dialect, Graph, Node, Reading

@graphlint.hookimpl
def graphlint_dialects():
    return [Dialect("todo", __name__, [".yaml", ".py"], [["todo"]])]

def claim(file):
    return Claim("graph", "it has 'todo'") if "todo =" in file.text or "todo:" in file.text else None

def read(file, claim):
    place = file.source.get_line_span(1)
    graph = Graph(file, "todo", place)
    graph.nodes.append(Node("only", place))
    return Reading(file, None, [graph])
"""


@pytest.mark.parametrize(("name", "text"), [("g.yaml", "todo: {prompt: Work}\n"), ("g.py", "todo = 'Work'\n")])
def test_dialect_without_exemptions_accepts_only_comments(review, project, monkeypatch, name, text):
    monkeypatch.syspath_prepend(project({"todo_dialect.py": PLUGIN}))
    assert review({name: text}, {name: f"# A comment.\n{text}"}, "-p", "todo_dialect") == []
    assert len(review({name: text}, {name: text.replace("Work", "Rest")}, "-p", "todo_dialect")) == 1


def test_lower_minimum_of_passes_needs_review(review):
    text = read_example("open-design")["open-design.json"].replace("4.5 || iterations", "4.5 && iterations")
    messages = review({"open-design.json": text}, {"open-design.json": text.replace("iterations>=4", "iterations>=2")})
    assert any(message.startswith("od.pipeline.stages.critique.until") for message in messages)


def test_rejection_rerouted_to_target_of_approval_needs_review(review):
    flow = "'approve -->|go| deploy'\n  - 'approve -->|no-go| __handoff'"
    text = read_example("atomic")["release.yaml"].replace("'approve --> deploy'", flow)
    files = read_example("atomic") | {"release.yaml": text}
    messages = review(files, {"release.yaml": text.replace("|no-go| __handoff", "|no-go| deploy")})
    assert messages[0] == "the answer 'no-go' of the gate 'approve' can now reach 'deploy'"


def test_lower_cap_of_route_needs_review(review):
    graph = json.loads(read_example("star")["star.json"])
    del graph["options"]
    route = {"kind": "routes", "from": "lead", "to": "lead", "maxTraversals": 3}
    text = json.dumps(graph | {"entry": "lead", "nodes": graph["nodes"][:1], "edges": [route]})
    messages = review({"g.json": text}, {"g.json": text.replace('"maxTraversals": 3', '"maxTraversals": 2')})
    assert "edges.0.route.maxTraversals: 3 -> 2" in messages


def test_yamlfile_include_is_classified_by_its_key(review):
    workflow = "workflow: {name: w, entry_point: a}\nagents: [!yamlfile step.yaml]\n"
    files = {"w.yaml": workflow, "step.yaml": "{name: a, prompt: Work.}"}
    assert review(files, {"w.yaml": f"# A comment.\n{workflow}", "step.yaml": "{name: a, prompt: Begin.}"}) == []
    assert review(files, {"step.yaml": "{name: a, prompt: Work., model: tiny}"}) == ["agents.a.model added: 'tiny'"]


def test_file_that_only_rule_reads_is_compared(review):
    (message,) = review(read_example("workflow-kit"), {"approval.md": "Rejected.\n"})
    assert message.startswith("approval.md: content")


def test_content_of_file_that_must_only_exist_is_not_compared(review):
    files = read_example("atomic") | {".graph-scheduler/config.json": '{"context": ["NOTES.md"]}', "NOTES.md": "A."}
    assert review(files, {"NOTES.md": "B."}) == []


def review_typescript(review, declaration, reference, check, old_text, new_text):
    """Compare the example with `declaration` added, `reference` as its cap and `check` in its deliverable's check."""
    ((name, text),) = read_example("agent-graph").items()
    text = text.replace("const WRITERS", f"{declaration}\nconst WRITERS").replace("typeof out === 'string'", check)
    text = text.replace("maxTraversals: 2", f"maxTraversals: {reference}")
    text = text.replace("maxTurns: 12", "maxTurns: 2")  # so that the search for new runs covers all states
    return review({name: text}, {name: text.replace(old_text, new_text)})


@pytest.mark.parametrize(
    ("declaration", "reference"),
    [
        ("const CAP = 7", "CAP"),
        ("const LIMITS = { cap: 7 } as const", "LIMITS.cap"),
        ("const LIMITS = { maxTraversals: 7 }", "LIMITS.maxTraversals"),
        ("const BASE = 7\nconst CAP = BASE", "CAP"),
    ],
)
def test_lower_typescript_constant_needs_review_only_if_other_code_uses_it(review, declaration, reference):
    assert review_typescript(review, declaration, reference, "true", "7", "1") == []
    for check in (f"out.length >= {reference}", f"accept({{ minimum: {reference} }})"):
        assert review_typescript(review, declaration, reference, check, "7", "1") != []


def test_whitespace_in_typescript_template_needs_review(review):
    assert review_typescript(review, "", "2", "out !== `a \n  b`", "a \n  b", "a\nb") != []
