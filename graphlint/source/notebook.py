"""Jupyter notebooks, read as the concatenation of their code cells."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path

from .json_reader import read_json
from .text import Source, SourceError

_SURROGATE = r"[\ud800-\udfff]"


class NotebookSource(Source):
    """The code cells of a notebook in order, each ending in a newline.

    Offsets are not offsets into the file, so edits to this source cannot be applied.
    """

    def __init__(self, path: Path, code_cells: Sequence[tuple[int, str]]) -> None:
        """`code_cells` holds the number of each code cell among all cells, counted from 1, and its text."""
        super().__init__(path, "".join(text for _, text in code_cells))
        self.cell_numbers = [number for number, _ in code_cells]
        self.cell_first_lines: list[int] = []
        offset = 0
        for _, text in code_cells:
            self.cell_first_lines.append(self.get_position(offset)[0])
            offset += len(text)

    def locate_cell(self, line: int) -> tuple[int, int] | None:
        index = bisect_right(self.cell_first_lines, line) - 1
        if index < 0:
            return None
        return self.cell_numbers[index], line - self.cell_first_lines[index] + 1


def read_notebook(source: Source) -> NotebookSource:
    """Return the code cells of the notebook JSON in `source`. Raises `SourceError` if it is not nbformat 4."""
    cells = read_json(source).root["cells"]
    if not isinstance(cells.value, list):
        raise SourceError(cells.span(), "invalid notebook: expected a list in 'cells'", "save it as nbformat 4")
    code_cells = []
    for number, cell in enumerate(cells, start=1):
        if not isinstance(cell_type := cell["cell_type"].value, str):
            # The cell may hold code, and the graph without it would be a different graph.
            message = "invalid notebook: expected a string in 'cell_type'"
            raise SourceError(cell["cell_type"].span(), message, "set it to 'code', 'markdown' or 'raw'")
        if cell_type != "code":
            continue
        content = cell["source"]
        lines = [content.value] if isinstance(content.value, str) else content.value
        if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
            message = "invalid notebook: expected a string or a list of strings in 'source'"
            raise SourceError(content.span(), message, "open the notebook and save it again")
        code = "".join(lines).removesuffix("\n") + "\n"
        if re.search(_SURROGATE, code):
            message = "invalid notebook: an escape in 'source' is not a whole character"
            raise SourceError(content.at_key().span(), message, "remove the unpaired surrogate")
        code_cells.append((number, code))
    return NotebookSource(source.path, code_cells)
