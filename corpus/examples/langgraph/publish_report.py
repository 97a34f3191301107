"""Research a topic in parallel, revise the report at most twice, and publish it once a person approves."""

import operator
from typing import Annotated, Literal, TypedDict

from langchain.chat_models import init_chat_model
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

MAX_DRAFTS = 3
model = init_chat_model("provider:model")


class Review(BaseModel):
    verdict: Literal["pass", "fail"]
    feedback: str


class State(TypedDict):
    topic: str
    notes: Annotated[list[str], operator.add]
    report: str
    feedback: str
    verdict: Literal["pass", "fail"]
    draft_count: int


def plan(state: State) -> dict:
    return {"draft_count": 0, "feedback": ""}


def assign_research(state: State) -> list[Send]:
    return [Send("research", {"question": f"{aspect} of {state['topic']}"}) for aspect in ("history", "risks")]


def research(task: dict) -> dict:
    return {"notes": [model.invoke(task["question"]).text]}


def write(state: State) -> dict:
    reply = model.invoke(f"Write a report from {state['notes']}. Feedback: {state['feedback']}")
    return {"report": reply.text, "draft_count": state["draft_count"] + 1}


def review(state: State) -> dict:
    result = model.with_structured_output(Review).invoke(state["report"])
    return {"verdict": result.verdict, "feedback": result.feedback}


def route_review(state: State) -> str:
    if state["verdict"] == "fail" and state["draft_count"] < MAX_DRAFTS:
        return "revise"
    return "submit"


def approve(state: State) -> Command[Literal["publish", "__end__"]]:
    answer = interrupt({"question": "Publish this report?", "report": state["report"]})
    return Command(goto="publish" if answer == "yes" else END)


def publish(state: State) -> None:
    print(state["report"])


builder = StateGraph(State)
builder.add_node(plan)
builder.add_node(research)
builder.add_sequence([write, review])
builder.add_node(approve)
builder.add_node(publish)
builder.add_edge(START, "plan")
builder.add_conditional_edges("plan", assign_research, ["research"])
builder.add_edge("research", "write")
builder.add_conditional_edges("review", route_review, {"revise": "write", "submit": "approve"})
builder.add_edge("publish", END)
graph = builder.compile(checkpointer=InMemorySaver(), name="publish-report").with_config(recursion_limit=12)
