"""From every run and status on a commit to the checks that count."""

from collections.abc import Iterator, Sequence

from kiro.forges.github.shapes import Context, RequiredCheck, Suite
from kiro.rules.snapshot import Check, CheckState

# What a Check's `ref` starts with, before the check run's id.
ACTIONS_JOB = "job"
OTHER_APP = "app"

_CONCLUSIONS: dict[str, CheckState] = {
    "SUCCESS": "passed",
    "NEUTRAL": "passed",
    "SKIPPED": "skipped",
    "FAILURE": "failed",
    "TIMED_OUT": "failed",
    "STARTUP_FAILURE": "failed",
    "CANCELLED": "cancelled",
    "STALE": "cancelled",
    "ACTION_REQUIRED": "gated",
}
_PROGRESS: dict[str, CheckState] = {
    "REQUESTED": "running",
    "QUEUED": "running",
    "PENDING": "running",
    "IN_PROGRESS": "running",
    "WAITING": "gated",
}
_STATUSES: dict[str, CheckState] = {
    "SUCCESS": "passed",
    "PENDING": "running",
    "EXPECTED": "running",
    "FAILURE": "failed",
    "ERROR": "failed",
}


def current_checks(
    contexts: Sequence[Context], suites: Sequence[Suite], required: Sequence[RequiredCheck] = ()
) -> tuple[tuple[Check, ...], tuple[str, ...]]:
    """The newest run of each check, and the required names that have not reported."""
    by_id = {suite.database_id: suite for suite in suites}
    newest = {_series(suite): suite for suite in sorted(suites, key=lambda suite: suite.database_id or 0)}
    names = {rule.context for rule in required}
    checks: list[Check] = []
    runs: dict[tuple[object, str], tuple[Context, Suite]] = {}
    standing = set()  # the checks that their workflow's newest run also has
    apps: dict[str, set[int | None]] = {}  # who reported each name; None where that is not known

    for context in sorted(contexts, key=lambda context: context.database_id or 0):
        if (name := context.context) is not None:
            state = _STATUSES.get(context.state, "unknown")
            checks.append(Check(name, state, context.is_required or name in names, context.target_url or ""))
            apps.setdefault(name, set()).add(None)
            continue
        suite_id = context.check_suite.database_id if context.check_suite else None
        suite = by_id.get(suite_id) or Suite(suite_id)
        series = _series(suite)
        runs[series, context.name] = context, suite
        if not suite.workflow_run or newest[series] is suite:
            standing.add((series, context.name))

    states: dict[int | None, set[CheckState]] = {}
    for key, (run, suite) in runs.items():
        state = _state(run)
        states.setdefault(suite.database_id, set()).add(state)
        if key not in standing and state in ("failed", "cancelled"):
            continue  # its workflow has started again, and the new run may have no jobs yet
        source = suite.workflow_run.workflow if suite.workflow_run else suite.app
        ref = f"{ACTIONS_JOB if suite.workflow_run else OTHER_APP}:{run.database_id}"
        group = source.name if source else ""
        checks.append(Check(run.name, state, run.is_required or run.name in names, run.details_url or "", group, ref))
        apps.setdefault(run.name, set()).add(suite.app.database_id if suite.app else None)

    for suite in newest.values():
        checks += _untold(suite, states.get(suite.database_id, set()))
    checks.sort(key=lambda check: (check.group, check.name, check.ref, check.url, check.state))
    return tuple(checks), tuple(sorted({rule.context for rule in required if not _reported(rule, apps)}))


def _series(suite: Suite) -> object:
    """What a suite shares with those that it replaces."""
    if run := suite.workflow_run:
        return run.workflow.database_id, run.event
    return ("app", suite.app.database_id) if suite.app else suite.database_id


def _state(run: Context | Suite) -> CheckState:
    # A run can stay "in progress" for good with its conclusion set.
    return _CONCLUSIONS.get(run.conclusion, "unknown") if run.conclusion else _PROGRESS.get(run.status, "unknown")


def _untold(suite: Suite, jobs: set[CheckState]) -> Iterator[Check]:
    """A workflow run stands as a check while its jobs do not show its state: queued, unapproved, unable to start.

    Other apps' suites say nothing: they are made for every push, and many stay queued for ever.
    """
    if not (run := suite.workflow_run):
        return
    state = _state(suite)
    if state in ("passed", "skipped") or state in jobs:
        return
    if state == "running" and "gated" in jobs:
        return
    if state in ("failed", "cancelled") and jobs & {"failed", "cancelled", "running"}:
        return
    yield Check(run.workflow.name, state, url=run.url, group=run.workflow.name)


def _reported(rule: RequiredCheck, apps: dict[str, set[int | None]]) -> bool:
    by = apps.get(rule.context, set())
    return bool(by & {rule.integration_id, None} if rule.integration_id else by)
