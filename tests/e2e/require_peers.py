"""A pytest plugin for `make`, which has just installed the peers: a test that skips for want of one has failed."""

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failing_if_skipped((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    optional = "payloads" in item.fixturenames  # recordings that are no part of the project
    return report if optional else _failing_if_skipped(report)


def _failing_if_skipped(report):
    if report.skipped and isinstance(report.longrepr, tuple):
        report.outcome, report.longrepr = "failed", f"A peer is missing. {report.longrepr[2]}"
    return report
