"""Worker processes, signals and standard streams."""

import itertools
import json
import os
import select
import signal
import subprocess
from types import SimpleNamespace

import pytest

import graphlint
from graphlint.lint import workers
from tests.examples import ENDLESS, HEALTHY, ROUTER, UNTIDY, named
from tests.lint.helpers import COMMAND

BLOCKING_PLUGIN = '''
import multiprocessing, os, time
import graphlint

@graphlint.rule("blocks", "note")
def block_worker(graph):
    """Print the process id of a worker, and block it."""
    if multiprocessing.parent_process():
        os.write(1, b"%d\\n" % os.getpid())
        time.sleep(60)
    return []

@graphlint.hookimpl
def graphlint_rules():
    return [block_worker]
'''


@pytest.fixture
def many_graphs(project):
    graphs = {f"g{index}.yaml": named(f"g{index}", (HEALTHY, ENDLESS, UNTIDY)[index % 3]) for index in range(12)}
    return project({**graphs, "outer.yaml": ROUTER.replace("[ship]", "[g0, g1]")})


def test_output_is_independent_of_job_count(many_graphs):
    outputs = set()
    for jobs in "123":
        command = [*COMMAND, "check", "--format=json", "--jobs", jobs]
        outputs.add(subprocess.run(command, capture_output=True, env={**os.environ, "PYTHONHASHSEED": jobs}).stdout)
    assert len(outputs) == 1
    assert len(json.loads(outputs.pop())["graphs"]) == 13


def test_spawned_workers_match_serial_results(many_graphs, monkeypatch):
    monkeypatch.setattr(workers, "select_start_method", lambda: "spawn")
    assert graphlint.check(".", jobs=2, max_steps=7) == graphlint.check(".", max_steps=7)
    assert graphlint.fix(".", jobs=2, write=False).changes == graphlint.fix(".", write=False).changes != []


@pytest.mark.parametrize(("seconds_per_file", "expected_calls"), [(0.001, []), (0.05, [(8, 2)]), (1, [(11, 2)])])
def test_workers_start_when_remaining_work_pays(many_graphs, monkeypatch, seconds_per_file, expected_calls):
    clock, calls = itertools.count(step=seconds_per_file), []

    def map_in_workers(workspace, function, files, worker_count):
        calls.append((len(files), worker_count))
        return map(function, files)

    monkeypatch.setattr(workers, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(workers, "_map_in_workers", map_in_workers)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    assert len(graphlint.check([f"g{index}.yaml" for index in range(12)], jobs=None).graphs) == 12
    assert calls == expected_calls


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_workers_exit_when_parent_is_killed(project, many_graphs, signal_number):
    project({"blocking.py": BLOCKING_PLUGIN})
    with subprocess.Popen([*COMMAND, "check", "-j2", "-pblocking"], stdout=subprocess.PIPE, bufsize=0) as process:
        worker_ids = {int(process.stdout.readline()) for _ in range(2)}
        process.send_signal(signal_number)
        # The pipe reaches its end only when every process that inherited it has exited.
        readable, _, _ = select.select([process.stdout], [], [], 30)
        assert (len(worker_ids), readable and process.stdout.read()) == (2, b"")


def test_closed_pipe_exits_with_141(project):
    project({"graph.yaml": HEALTHY})
    read_end, write_end = os.pipe()
    os.close(read_end)
    process = subprocess.run([*COMMAND, "check"], stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (process.returncode, process.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("redirection", "exit_code", "stderr"),
    [
        (">&-", 2, "graphlint: standard output is closed\n"),
        ("1<graph.yaml", 2, "graphlint: cannot write to standard output: Bad file descriptor\n"),
        (">&- 2>&-", 2, ""),
        ("2>&-", 0, ""),
    ],
)
def test_unwritable_stream_gives_no_traceback(project, redirection, exit_code, stderr):
    project({"graph.yaml": HEALTHY})
    process = subprocess.run(
        ["sh", "-c", f'"$@" {redirection}', "sh", *COMMAND, "check"], capture_output=True, text=True
    )
    assert (process.returncode, process.stderr) == (exit_code, stderr)


def test_interrupt_exits_with_130(project):
    project({"a.yaml": HEALTHY})
    process = subprocess.Popen(
        [*COMMAND, "simulate", "a.yaml", "--interactive"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert (process.wait(), process.communicate()[1]) == (130, b"graphlint: interrupted\n")
