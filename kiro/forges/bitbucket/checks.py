"""From build statuses and mergeability checks to checks and merge rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from kiro.forges.bitbucket.replies import MergeCheck, Rule, Status
from kiro.forges.bitbucket.urls import revision
from kiro.rules.snapshot import Check, CheckState
from kiro.rules.text import one_line

Mergeable = Literal["yes", "conflict", "unknown"]

_BUILT: dict[str, CheckState] = {
    "SUCCESSFUL": "passed",
    "FAILED": "failed",
    "STOPPED": "cancelled",
    "INPROGRESS": "running",
}
_CHECKED: dict[str, CheckState] = {"PASSED": "passed", "FAILED": "failed", "SKIPPED": "skipped", "PENDING": "running"}
_RUN_NUMBER = re.compile(r" ?#\d+")
_DIGITS = re.compile(r"\d+")
_PIPELINE = re.compile(
    r"https://bitbucket\.org/(\w[\w.-]*/\w[\w.-]*)/(?:addon/pipelines/home#!|pipelines)/results/(\d+)", re.ASCII
)
# The permission check describes our token, the state check repeats the pull request, and the others run at the merge.
_BESIDE_THE_POINT = (
    "current_user_permission_check",
    "pullrequest_state_check",
    "custom_on_merge_check",
    "merge_queue_check",
)
_SEEN_ELSEWHERE = ("failed_builds", "in_progress_builds", "resolved_tasks", "no_changes_requested")


def builds(statuses: Sequence[Status], head: str, branch: str, required: bool = False) -> list[Check]:
    """The newest run of each build of this commit on this branch. Statuses belong to commits, which branches share."""
    runs: dict[str, list[Status]] = {}
    for status in sorted(statuses, key=lambda status: (status.created_on, status.updated_on)):
        if status.commit and revision(status.commit.hash) != revision(head):
            continue
        if status.refname and status.refname.removeprefix("refs/heads/") != branch:
            continue
        name = _RUN_NUMBER.sub("", status.name or "").strip() or status.key
        runs[name] = [*(run for run in runs.get(name, ()) if not _replaces(status, run)), status]
    return [_build(name, run, required) for name in sorted(runs) for run in runs[name]]


def _replaces(new: Status, old: Status) -> bool:
    """Some services number their runs, each with its own key. Other keys, or runs that overlap, are separate builds."""
    numbered = bool(_RUN_NUMBER.search(new.name or "")) or _DIGITS.sub("", new.key) == _DIGITS.sub("", old.key)
    return new.key == old.key or (numbered and old.state != "INPROGRESS" and old.updated_on < new.created_on)


def _build(name: str, status: Status, required: bool) -> Check:
    state, url = _BUILT.get(status.state, "unknown"), status.url or ""
    pipeline = _PIPELINE.match(url)
    ref = f"pipeline:{pipeline[1].lower()}:{pipeline[2]}" if pipeline else _text(state, status.description)
    return Check(name, state, required, url, ref=ref)


def _text(state: CheckState, text: str | None) -> str:
    return f"text:{one_line(text, 1000)}" if text and state == "failed" else ""


@dataclass
class Merging:
    """What the mergeability checks come to. Outside the Premium plan, rules are advice and none is `required`."""

    mergeable: Mergeable | None = None  # None if they do not speak of conflicts
    behind: bool = False
    approval_missing: bool = False
    builds_required: bool = False
    builds_missing: bool = False
    unmet: bool = False
    checks: list[Check] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)

    def add(self, each: MergeCheck) -> None:
        rule = each.check or Rule()
        name = one_line(rule.name or rule.kind or each.type, 100)
        self.builds_required |= rule.kind == "failed_builds" and each.required
        if each.type == "git_mergeability_check":
            self._git(each)
        elif each.type == "custom_pre_merge_check":
            state = _CHECKED.get(each.status, "unknown")
            self.checks.append(Check(name, state, each.required, group="Merge checks", ref=_text(state, each.message)))
        elif each.type not in _BESIDE_THE_POINT and each.status not in ("PASSED", "SKIPPED"):
            self._not_passed(each, rule.kind or "", name)

    def _git(self, each: MergeCheck) -> None:
        self.mergeable = "yes" if each.status == "PASSED" else "unknown"
        if each.status == "FAILED" and each.reason == "conflicts":
            self.mergeable = "conflict"
        elif each.status == "FAILED":
            self.blocks.append("Bitbucket cannot merge these branches")

    def _not_passed(self, each: MergeCheck, kind: str, name: str) -> None:
        if "approval" in kind:
            self.approval_missing = True
        elif kind == "minimum_successful_builds":
            self.builds_missing = True
            self.unmet |= each.required
        elif not each.required:
            pass
        elif kind in _SEEN_ELSEWHERE:
            self.unmet = True
        elif each.status != "FAILED":
            self.incomplete.append(f"The merge check {name} has not been decided")
        elif "behind" in kind:
            self.behind = True
        else:
            self.blocks.append(f"The merge check {name} is not met")
