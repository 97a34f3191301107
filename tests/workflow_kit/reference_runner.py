"""A reference implementation of the runner, which shares no code with the dialect and saves runs."""

import json
from hashlib import sha256
from itertools import pairwise

APPENDED = ("workflow-review", "workflow-verify")
STORY = """\
# Story: Export invoices
Status: Approved
Owner: Ada
Understanding gate (G1): approval.md · 2026-09-19 · Check-in: accepted

## Goal
Customers can download their invoices.
## Domain
## MUST
- M1. An invoice downloads as a PDF.
## SHOULD
## OUT
## Decisions
## Verify
- V1 [M1]. Download one, and open it.
"""
PROJECT = {"story.md": STORY, "approval.md": "Approved by Ada.\n", "log.md": "All checks ran.\n"}


def hash_text(text):
    return sha256(text.encode()).hexdigest()


def hash_json(value):
    return hash_text(json.dumps(value, ensure_ascii=False, separators=(",", ":")))


def build_node(node_id, access="write", **fields):
    return {
        "id": node_id,
        "description": "Do it",
        "access": access,
        "covers": ["M1", "V1"],
        "verify": "Test it",
        **fields,
    }


def build_plan(nodes, edges=()):
    """`nodes` maps each id to its access."""
    edges = [{"from": source, "to": target} for source, target in edges]
    return {"id": "work", "nodes": [build_node(*item) for item in nodes.items()], "edges": edges}


def generate_plan(generator, size):
    node_ids = [f"n{number}" for number in range(size)]
    edges = [
        (source, other) for source in node_ids for other in node_ids if source < other and generator.random() < 0.35
    ]
    generator.shuffle(node_ids)
    return build_plan({node_id: generator.choice(["read", "write"]) for node_id in node_ids}, edges)


def append_final_checks(plan):
    sink_ids = [item["id"] for item in plan["nodes"] if all(edge["from"] != item["id"] for edge in plan["edges"])]
    added = build_plan(dict.fromkeys(APPENDED, "read"), [*((sink, APPENDED[0]) for sink in sink_ids), APPENDED])
    return {"id": plan["id"], **{key: plan[key] + added[key] for key in ("nodes", "edges")}}


class ReferenceRunner:
    def __init__(self, graph, assignment=None):
        self.graph, self.assignment = graph, assignment
        self.reads = {item["id"]: item["access"] == "read" for item in graph["nodes"]}
        self.nodes = {node_id: {"status": "pending", "attempts": 0, "revision": 0} for node_id in self.reads}
        self.history, self.question_id = [], None
        kept = [line for line in STORY.split("\n") if not line.startswith(("Status:", "Understanding gate"))]
        self.story = {"path": "story.md", "fingerprint": hash_text("\n".join(kept).strip())}

    def list_nodes(self, *statuses):
        return [node_id for node_id, state in self.nodes.items() if state["status"] in statuses]

    def list_dependencies(self, node_id):
        return [edge["from"] for edge in self.graph["edges"] if edge["to"] == node_id]

    def list_affected(self, node_id):
        affected = [node_id]
        for member in affected:
            affected += [
                edge["to"] for edge in self.graph["edges"] if edge["from"] == member and edge["to"] not in affected
            ]
        return affected

    def list_startable(self):
        running, completed = self.list_nodes("running"), self.list_nodes("completed")
        eligible = [
            node_id
            for node_id in self.list_nodes("pending")
            if all(need in completed for need in self.list_dependencies(node_id))
        ]
        if not all(self.reads[node_id] for node_id in running):
            return []
        if eligible and not running and not self.reads[eligible[0]]:
            return eligible[:1]
        return [node_id for node_id in eligible if self.reads[node_id]][: 4 - len(running)]

    @property
    def action(self):
        failures = [self.nodes[node_id]["evaluation"]["action"] for node_id in self.list_nodes("failed")]
        conditions = {
            "stop": any(self.nodes[node_id]["attempts"] >= 3 for node_id in self.list_nodes("failed", "pending")),
            "human": "human" in failures,
            "replan": "replan" in failures,
            "question": self.question_id,
            "fix": failures,
            "role-complete" if self.assignment else "g4": len(self.list_nodes("completed")) == len(self.nodes),
            "wait": self.list_nodes("running") and not self.list_startable(),
            "execute": True,
        }
        return next(action for action, holds in conditions.items() if holds)

    def is_allowed(self, node_id, label):
        status, action = self.nodes[node_id]["status"], self.action
        undisturbed = action not in ("stop", "human", "replan") and not self.question_id
        if label == "start":
            return action in ("execute", "fix") and node_id in self.list_startable()
        if label == "answer":
            return action == "question" and self.question_id == node_id
        if label == "question":
            asked = sum(event["event"] == "question" and event["nodeId"] == node_id for event in self.history)
            return status == "running" and undisturbed and asked < 3
        if label in ("reset", "feedback"):
            idle = all(self.nodes[other]["status"] != "running" for other in self.list_affected(node_id)[1:])
            spare = all(self.nodes[other]["attempts"] < 3 for other in self.list_affected(node_id))
            return undisturbed and idle and spare and (label == "reset" or status in ("completed", "failed"))
        return status == "running" and self.question_id != node_id

    def apply_event(self, node_id, label, **output):
        assert self.is_allowed(node_id, label)
        state, event = self.nodes[node_id], {"event": label, "nodeId": node_id}
        evidence, hashes = ["log.md"], {"log.md": hash_text(PROJECT["log.md"])}
        if label == "start":
            self.nodes[node_id] = {**state, "status": "running", "attempts": state["attempts"] + 1}
        elif label in ("question", "answer"):
            state["revision"] += 1
            self.question_id = node_id if label == "question" else None
        elif label in ("reset", "feedback"):
            event["affected"] = self.list_affected(node_id)
            for other in event["affected"]:
                old = self.nodes[other]
                self.nodes[other] = {"status": "pending", "attempts": old["attempts"], "revision": old["revision"] + 1}
        else:
            self.nodes[node_id] = {
                **state,
                "status": "completed" if label == "pass" else "failed",
                "output": {"summary": "Done", "evidence": evidence, **output},
                "evaluation": {"passed": True} if label == "pass" else {"passed": False, "action": label},
                "evidenceHashes": hashes,
            }
            event |= {"event": "record", "result": self.nodes[node_id]}
        if label in ("answer", "feedback"):
            event |= {"evidence": evidence, "evidenceHashes": hashes}
        self.history.append(event)
        return self

    def apply_script(self, script):
        """`script` is as in "build start, build pass"."""
        for move in script.split(", "):
            self.apply_event(*move.split())
        return self

    def serialize_run(self):
        state = {"graphId": self.graph["id"], "fingerprint": hash_json(self.graph), "nodes": self.nodes}
        run = {"version": 1, "runId": "r1", "graph": self.graph, "state": state, "story": self.story}
        run["history"] = self.history
        if self.assignment:
            bound = {"file": "assignment.json", "fingerprint": hash_json(self.assignment), "value": self.assignment}
            run |= {"version": 2, "assignment": bound}
        if node_id := self.question_id:
            own, inputs = self.nodes[node_id], [self.nodes[need] for need in self.list_dependencies(node_id)]
            parts = [
                "r1",
                state["fingerprint"],
                self.story["fingerprint"],
                node_id,
                own["attempts"],
                own["revision"],
                inputs,
            ]
            token = hash_json([*parts, hash_json(self.assignment)] if self.assignment else parts)
            run["question"] = {"id": "q1", "nodeId": node_id, "text": "Which format?", "token": token}
        return json.loads(json.dumps(run))


def build_role_runner(role):
    chains = {"developer": {"implement": "write", "self-check": "read"}, "reviewer": {"review": "read"}}
    node_ids = list(chains[role])
    assignment = {"version": 1, "taskId": "t1", "role": role, "source": "story.md", "scope": ["M1", "V1"]}
    graph = {**build_plan(chains[role], pairwise(node_ids)), "id": f"role-{role}"}
    return ReferenceRunner(graph, {**assignment, "targetRevision": "abc"})
