"""The parsed content of one file, as the rules receive it."""

from typing import NamedTuple

from graphlint.model import File
from graphlint.source import Place

from ..syntax.markdown import Page
from .project import Project
from .saved_run import SavedRun
from .story import Story
from .task_graph import TaskGraph


class StoryBinding(NamedTuple):
    """The Story, or a PM's request, that a file is run against."""

    place: Place  # where it is named
    name: str
    file: File | None = None
    story: Story | None = None
    error: str = ""  # a predicate for `name`, such as "does not exist"


class Facts:
    def __init__(self, file: File, kind: str) -> None:
        self.file = file
        self.kind = kind
        self.project = Project(file)
        self.tasks: TaskGraph | None = None
        self.task_page: Page | None = None
        # The file itself, or the Story that the runner would validate before using this file.
        self.story: Story | None = None
        self.binding: StoryBinding | None = None
        self.run: SavedRun | None = None
        self.covers_lists: list[Place] = []  # their union must contain the bound Story's ids

    @property
    def bound_story(self) -> Story | None:
        return self.binding.story if self.binding else None

    @property
    def root(self) -> Place:
        return self.file.document.root

    @property
    def saved_run(self) -> SavedRun:
        """`run`, for a rule that applies only to saved runs."""
        assert self.run is not None
        return self.run
