"""`check` on a large repository, beside a walk that only reads the files that could be graphs."""

import json
import sys
from random import Random

from graphlint.dialects import load_builtin_dialects

from .measurement import (
    Command,
    build_graphlint_command,
    get_generators,
    measure_commands,
    print_heading,
    print_row,
    write_files,
)

_BARE_WALK = """
import os, sys
suffixes = tuple(sys.argv[1:])
for directory, _, names in os.walk("."):
    for name in names:
        if name.endswith(suffixes):
            with open(os.path.join(directory, name), "rb") as file:
                file.read()
"""
_WORDS = "name version steps build nodes value items config phases edges test source output agents flow".split()  # noqa: SIM905


def _generate_unrelated_file(random):
    """Ordinary files, which often hold some of the words that graphs do."""
    pairs = [(f"{random.choice(_WORDS)}{n or ''}", random.choice(_WORDS)) for n in range(random.randint(5, 250))]
    return random.choice(
        [
            (".py", "".join(f"{key} = {value!r}\n" for key, value in pairs)),
            (".go", "".join(f'var {key} = "{value}"\n' for key, value in pairs)),
            (".ts", "".join(f"export const {key} = {{ {value}: 1 }}\n" for key, value in pairs)),
            (".md", "".join(f"## {key}\n\nAbout the {value}.\n\n" for key, value in pairs)),
            (".yaml", "".join(f"{key}: {value}\n" for key, value in pairs)),
            (".json", json.dumps(dict(pairs), indent=2)),
        ]
    )


def print_report(directory, dialects, seed):
    random = Random(seed)
    unrelated_files = [_generate_unrelated_file(random) for _ in range(2000)]
    for number, (suffix, text) in enumerate(random.choices(unrelated_files, k=50_000)):
        write_files(directory, {f"package{number % 50}/module{number % 2500}/file{number}{suffix}": text})
    graph_paths = []
    for dialect in dialects:
        files = next(iter(get_generators(dialect).values()))(10, seed)
        write_files(directory / "graphs" / dialect, files)
        graph_paths.append(f"graphs/{dialect}/{next(iter(files))}")
    write_files(directory, {".gitignore": "*.log\nbuild/\n/dist\n**/cache/*.tmp\n", ".git/HEAD": ""})
    suffixes = sorted({suffix for dialect in load_builtin_dialects() for suffix in dialect.suffixes})
    whole, walk = measure_commands(
        build_graphlint_command(directory, "check", exit_codes=(0, 1)),
        Command([sys.executable, "-c", _BARE_WALK, *suffixes], directory),
        repeats=3,
    )
    print_heading("50,000 other files and a graph of each dialect", "graphlint", "A bare walk", "Times the walk")
    print_row("`check`", whole, walk, f"{whole.seconds / walk.seconds:.1f}")
    for dialect, path in zip(dialects, graph_paths, strict=True):
        hook = build_graphlint_command(directory, "check", "--hook", path, exit_codes=(0, 1)).run()
        print_row(f"The hook, for one changed {dialect} graph", hook, walk, f"{hook.seconds / walk.seconds:.1f}")
