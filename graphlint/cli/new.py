"""`graphlint new`."""

import re
from pathlib import Path

import click

from graphlint.config.errors import UsageError
from graphlint.config.plugins import load_plugins
from graphlint.model import Dialect
from graphlint.report.terminal import escape_text
from graphlint.source import format_list, quote_value, suggest_name

from .common import PLUGIN_OPTION, write_stdout

_DEFAULT_DIALECT = "atomic"
_VALID_NAME = re.compile(r"\w[\w. -]*")
_PLAIN_YAML_STRING = re.compile(r"(?!(?:true|false|null|yes|no|on|off)$)[a-z][\w-]*", re.IGNORECASE)
_YAML_SUFFIXES = (".yaml", ".yml")
_NAME_PLACEHOLDER = re.compile(r"\bNAME\b")


@click.command("new", params=[PLUGIN_OPTION])
@click.argument("name")
@click.option(
    "--dialect",
    "dialect_name",
    metavar="NAME",
    default=_DEFAULT_DIALECT,
    help=f"The format of the graph.  [default: {_DEFAULT_DIALECT}]",
)
def create_graph(name: str, dialect_name: str, plugins: tuple[str, ...]) -> None:
    """Create a graph with a bounded review loop. NAME may be a path; an existing file is never overwritten."""
    dialects = load_plugins(plugins).dialects
    starters = {dialect.name: dialect.starter for dialect in dialects.values() if dialect.starter}
    if dialect_name not in starters:
        hint = suggest_name(dialect_name, starters, f"expected {format_list(starters, 'or', 20)}")
        raise UsageError(f"no starter graph for the dialect {quote_value(dialect_name)}; {hint}")
    starter = starters[dialect_name]
    path = _build_path(name, dialects[dialect_name])
    if len(path.parts) == 1 and not name.startswith(".") and Path(starter.directory).is_dir():
        path = starter.directory / path
    text = _NAME_PLACEHOLDER.sub(_format_name(path), starter.template.read_text("utf-8"))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "x", encoding="utf-8") as stream:
            stream.write(text)
    except OSError as error:
        raise UsageError(f"{path}: cannot create file: {error.strerror}") from None
    write_stdout(f"Wrote {escape_text(path.as_posix())}. Edit its tasks, then run 'graphlint check' on it.\n")


def _build_path(name: str, dialect: Dialect) -> Path:
    """Return `name` with the first suffix of `dialect`, which is the language of its starter."""
    suffix = dialect.suffixes[0]
    accepted_suffixes = _YAML_SUFFIXES if suffix in _YAML_SUFFIXES else (suffix,)
    has_suffix = name.lower().endswith(accepted_suffixes)
    if not has_suffix and Path(name).suffix.lower() in (*_YAML_SUFFIXES, ".json", ".py", ".ipynb"):
        raise UsageError(f"{quote_value(name)} has the wrong suffix for {dialect.name}; expected '{suffix}'")
    path = Path(name if has_suffix else name + suffix)
    if not _VALID_NAME.fullmatch(path.stem) or path.name.startswith("."):
        raise UsageError(
            f"invalid graph name {quote_value(name)}; use letters, digits and hyphens, as in 'ship-change'"
        )
    return path


def _format_name(path: Path) -> str:
    """Return the text that replaces `NAME`: a scalar in YAML, and the bare name in any other language."""
    if path.suffix.lower() in _YAML_SUFFIXES and not _PLAIN_YAML_STRING.fullmatch(path.stem):
        return f'"{path.stem}"'
    return path.stem
