"""1,000 GitHub watches: memory, CPU against 100 watches, the quota, and lateness.

Memory and CPU: the server as a process, with 30 checks to a pull request, measured as in `probes`. 100 watches are
probed every second and 1,000 every ten, so that both make 100 probes a second and carry the same share of idle time.

Quota and lateness: the whole app in this process for a simulated hour, with default settings and GitHub's real 5,000
points. Checks run on a fifth of the pull requests, and the rest wait to be merged. Every request takes 2 simulated
seconds, as a large batch does at GitHub. A probe's lateness is how long it has been due when a request goes out, as a
share of the interval that its watch shows. The longest gap between two reads is taken at the fake.
"""

from itertools import pairwise

from benchmarks.meters import megabytes
from benchmarks.report import Figure, ms
from benchmarks.rig import (
    AMPLE_QUOTA,
    ample,
    quiet_cpu,
    real_server,
    run_checks,
    simulated_app,
    stored,
    wait_for_probes,
    watch_all,
)
from tests.fakes.clock import FakeClock
from tests.fakes.github import FakeGitHub

_REQUEST_SECS = 2
_LATENESS = (
    "SELECT max((? - due_at) / coalesce(json_extract(state_json, '$.stretched_to'), interval_secs)) "
    "FROM automation WHERE state = 'active'"
)


def run(folder):
    yield AMPLE_QUOTA
    few, _ = _load(folder / "100", 100, secs=10)
    many, memory = _load(folder / "1000", 1000, secs=20)
    yield Figure("Memory with 1,000 watches", memory, "MB", under=150)
    detail = f"{ms(few)}, then {ms(many)}"
    yield Figure("CPU for a probe at 1,000 watches, against 100", many / few, "x", at_most=1.5, detail=detail)
    yield "From here the quota is the real one, and the clock simulated."
    yield from _an_hour(folder / "hour")


def _load(folder, watches, secs):
    with ample(FakeGitHub()) as github, real_server(folder, github) as server:
        watch_all(server, [run_checks(github.pull()) for _ in range(watches)], interval_secs=watches // 100)
        wait_for_probes(server, 2)
        return quiet_cpu(server, secs)[0], megabytes(server.pid)


def _an_hour(folder):
    clock, lateness, reads = FakeClock(), [], {}

    def take_time(request):
        lateness.append(stored(app, _LATENESS, clock.now()))
        for number in request.json()["variables"].values():
            if isinstance(number, int):
                reads.setdefault(number, []).append(clock.now())
        clock.advance(_REQUEST_SECS)

    def pass_time(secs):
        end = clock.now() + secs
        while clock.now() < end:
            clock.advance(max(0, stored(app, "SELECT min(due_at) FROM automation") - clock.now()))
            app.settle()

    with FakeGitHub(clock) as github, simulated_app(folder, github) as app:
        pulls = [github.pull().check("tests", "passed" if index % 5 else "running") for index in range(1000)]
        watch_all(app, pulls, objective="merged")
        app.settle()
        github.outage = take_time  # it gives no Reply, so the real answer follows
        pass_time(600)
        lateness.clear()
        reads.clear()
        start, points = clock.now(), github.points.spent
        pass_time(3600)
        hourly = (github.points.spent - points) * 3600 / (clock.now() - start)
        assert (
            len(reads) == stored(app, "SELECT count(*) FROM automation WHERE state = 'active' AND error = ''") == 1000
        )
    gap = max(later - earlier for times in reads.values() for earlier, later in pairwise([start, *times, clock.now()]))
    yield Figure("Points used in an hour, of 5,000", hourly, at_most=2500, detail="probes may use half")
    yield Figure("The latest probe, in intervals", max(lateness), under=1)
    yield Figure("The longest gap between two reads of a pull request", gap, "s")
