"""Probes and evidence on each forge, for a small pull request and a huge one.

The small one has 30 checks, 3 threads, a 10 kB log and a one-file diff. The huge one has 1,000 checks, 300 threads, a
200 MB log with its error in the middle, and on GitHub a 5 MB diff. The server is a process. The fakes take longer to
build such replies than it takes to read them, so the figures are the server's CPU, not the time waited. A changed
probe follows a check's change of state, a quiet one none; each includes the request that asks for it. Memory is
sampled every 10 ms while the log is read.
"""

import itertools
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, wait
from statistics import median

from benchmarks.meters import cpu_at_rest, megabytes
from benchmarks.report import Figure, growth
from benchmarks.rig import FORGES, ToolCaller, ample, check_name, real_server, run_checks, stored
from tests.fakes.agent import ScriptedAgent
from tests.harness import until

_LINE = (
    b"2025-01-01T00:00:00.0000000Z \x1b[32mtests/test_widgets.py::test_a_widget_keeps_its_shape PASSED\x1b[0m [ 42%]\n"
)
_ERROR = "AssertionError: the widget lost its shape"


def run(folder):
    for title, fake in FORGES.items():
        agent = ScriptedAgent(folder / fake.name / "agent")
        with ample(fake()) as forge, real_server(folder / fake.name, forge, agent) as server:
            small = _measure(server, agent, _pull(forge, checks=30, threads=3, log_bytes=10**4, files=1))
            large = _measure(server, agent, _pull(forge, checks=1000, threads=300, log_bytes=200 * 10**6, files=5000))
        (small_cpu, small_peak), (large_cpu, large_peak) = small, large
        for name in small_cpu:
            yield growth(f"{title}: {name}", median(small_cpu[name]), median(large_cpu[name]))
        detail = f"{small_peak:.1f} MB more, then {large_peak:.1f} MB more"
        yield Figure(f"{title}: extra memory for the 200 MB log", large_peak - small_peak, "MB", detail=detail)


def _pull(forge, checks, threads, log_bytes, files):
    def log():
        block = _LINE * (min(log_bytes // 2, 2**18) // len(_LINE))
        half = [block] * (log_bytes // 2 // len(block))
        return itertools.chain(half, [f"{_ERROR}\n".encode()], half)

    pull = run_checks(forge.pull(), checks).check("unit", "failed", log=log)
    for index in range(threads):
        pull.open_thread(f"Please rename this, for the {index}th time.", path=f"src/file{index}.py")
    if forge.name == "github":
        pull.diff = "".join(f"diff --git a/{n}.py b/{n}.py\n" + "+a line of twenty b\n" * 50 for n in range(files))
    return pull


def _measure(server, agent, pull):
    """The server's CPU seconds for each operation, and the memory that reading the log added."""
    chat, cpu = server.watch(pull, interval_secs=3600), defaultdict(list)
    until(lambda: chat.wakes and not chat.state["busy"], f"the first wake of {pull.url}", patience=90)
    tool = ToolCaller(chat, agent)

    def spend(name, action, *arguments, **more):
        before = cpu_at_rest(server.pid)
        result = action(*arguments, **more)
        cpu[name].append(cpu_at_rest(server.pid) - before)
        return result

    def probe():
        count = "SELECT probes FROM automation WHERE conversation_id = ?"
        before = stored(server, count, chat.id)
        chat.act("check")
        until(lambda: stored(server, count, chat.id) > before, "the probe")

    for index in range(3):
        pull.check(check_name(3 * index), "passed")
        spend("a changed probe", probe)
        spend("a quiet probe", probe)
    assert not chat.record["error"], chat.record["error"]
    spend("evidence, comments", tool, "monitor_evidence", kind="comments")
    if pull.forge.name == "github":
        spend("evidence, diff", tool, "monitor_evidence", kind="diff")
    with ThreadPoolExecutor(1) as pool:
        memory = [megabytes(server.pid)]
        reading = pool.submit(spend, "evidence, log", tool, "monitor_evidence", kind="logs")
        while not wait([reading], 0.01).done:
            memory.append(megabytes(server.pid))
    assert _ERROR in reading.result(), reading.result()[:500]
    chat.act("stop")
    return cpu, max(memory) - memory[0]
