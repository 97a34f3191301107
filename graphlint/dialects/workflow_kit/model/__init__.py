"""The records that the kit's files are parsed into, and the text helpers that rules apply to them."""

from ..detection import PROFILE_PATH, STORY_ID
from ..syntax.javascript import compute_fingerprint, compute_sha256
from ..syntax.markdown import Header, Page, compile_pattern, get_group_span, match_lines
from .dag import Dag
from .facts import Facts, StoryBinding
from .project import Project
from .saved_run import RESTORE_HELP, SavedRun
from .story import ID_SECTIONS, LAYOUT, NEW_LAYOUT, Story
from .task_graph import APPENDED_IDS, NODE_KEYS, REVIEW_ID, ROLE_CHAINS, VERIFY_ID, TaskGraph

__all__ = [
    "APPENDED_IDS",
    "ID_SECTIONS",
    "LAYOUT",
    "NEW_LAYOUT",
    "NODE_KEYS",
    "PROFILE_PATH",
    "RESTORE_HELP",
    "REVIEW_ID",
    "ROLE_CHAINS",
    "STORY_ID",
    "VERIFY_ID",
    "Dag",
    "Facts",
    "Header",
    "Page",
    "Project",
    "SavedRun",
    "Story",
    "StoryBinding",
    "TaskGraph",
    "compile_pattern",
    "compute_fingerprint",
    "compute_sha256",
    "get_group_span",
    "match_lines",
]
