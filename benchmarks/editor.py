"""A keystroke in the editor, beside a cold `check` of the same file."""

import statistics
import time

from tests.editor import Editor

from .measurement import (
    build_graphlint_command,
    find_median_graph,
    format_duration,
    get_generators,
    measure_commands,
    print_heading,
    print_row,
    read_atomic_samples,
    write_files,
)


def _measure_keystroke(directory, name, text):
    editor, times = Editor(directory), []
    editor.open_document(name, text)
    for number in range(1, 6):
        start = time.perf_counter()
        editor.change_document(name, text + "\n" * number)
        times.append(time.perf_counter() - start)
    editor.close()
    return statistics.median(times)


def print_report(directory, dialects, seed):
    real = read_atomic_samples()
    cases = [("A real Atomic graph", real, find_median_graph(real))]
    for dialect in dialects:
        for nodes in (10, 1000):
            files = next(iter(get_generators(dialect).values()))(nodes, seed)
            cases.append((f"{dialect}, {nodes:,} nodes", files, max(files, key=lambda name: len(files[name]))))
    print_heading("Editor", "Keystroke to findings", "Cold `check`", "Share")
    for number, (title, files, name) in enumerate(cases):
        project = write_files(directory / str(number), files)
        (cold,) = measure_commands(build_graphlint_command(project, "check", name, exit_codes=(0, 1)), repeats=3)
        warm = _measure_keystroke(project, name, files[name])
        print_row(title, format_duration(warm), cold, f"{warm / cold.seconds:.0%}")
