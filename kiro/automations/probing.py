"""Probing a lane's due monitors together: claim, fetch with no transaction open, then record in one."""

import logging
from collections.abc import Callable, Sequence

import msgspec

from kiro.automations.ledger import Ledger
from kiro.automations.pacer import Pacer
from kiro.automations.recording import Probe, Recorder
from kiro.errors import StorageError
from kiro.forges.base import Adapter, Cue, ForgeError
from kiro.forges.registry import Forges
from kiro.rules.deadlines import next_cue
from kiro.rules.pacing import slack
from kiro.rules.snapshot import Snapshot
from kiro.rules.specs import MonitorSpec, Target
from kiro.store.automations import Automation, Corrupt
from kiro.store.database import db

log = logging.getLogger(__name__)

# Whoever is waiting goes first, then whoever is nearest to being a whole interval late.
_DUE = """
SELECT id, generation, spec_json, target, due_at, gap, hurry OR error != '' FROM automation
WHERE state = 'active' AND lane = ? AND due_at <= ? ORDER BY due_at > ?, hurry DESC, due_at + gap, target LIMIT ?
"""
_TWINS = 8  # rows fetched beyond a batch, for monitors of a pull request that is in it already


class Prober:
    def __init__(self, ledger: Ledger, forges: Forges, recorder: Recorder, stopping: Callable[[], bool]) -> None:
        self._ledger, self._forges, self._recorder, self._stopping = ledger, forges, recorder, stopping
        self._pacers: dict[str, Pacer] = {}

    def drain(self, lane: str) -> None:
        """Probe until nothing on the lane is due. Each lane has its own thread, so a slow host delays no other."""
        probed = False
        while not self._stopping() and (claimed := self._claim(lane)):
            self._probe(lane, claimed)
            probed = True
        if not probed and not self._stopping():
            with db.write():
                self._ledger.retime(lane)

    def probe_now(self, automation: Automation) -> None:
        """Read one monitor on the calling thread."""
        assert automation.lane
        self._probe(automation.lane, [(automation.id, automation.generation, automation.monitor_spec.target)])

    def cue(self, forge: str, cues: Sequence[Cue]) -> int:
        """Bring forward the probes that a verified webhook is about. Returns how many monitors that is."""
        now, lanes, cued = self._ledger.clock.now(), set(), set()
        with db.write():
            for cue in cues:
                for automation_id, lane, cued_at in db.rows(
                    "SELECT id, lane, cued_at FROM automation WHERE state = 'active' AND lane GLOB ?1 AND project = ?2 "
                    "AND CASE WHEN ?3 IS NOT NULL THEN number = ?3 "
                    "ELSE substr(head, 1, length(?4)) = substr(?4, 1, length(head)) END",
                    *(f"{forge} *", cue.project, cue.number, cue.head),
                ):
                    if automation_id in cued:
                        continue
                    # The generation stays: a probe that is under way is still good, and `cued_at` brings one more.
                    db.rows(
                        "UPDATE automation SET cued_at = ?1, next_at = min(next_at, ?1), due_at = min(due_at, ?1), "
                        "hurry = 1 WHERE id = ?2",
                        *(next_cue(now, cued_at), automation_id),
                    )
                    cued.add(automation_id)
                    lanes.add(lane)
            for lane in lanes:
                self._ledger.retime(lane)
        return len(cued)

    def clock_set_back(self, secs: float) -> None:
        """Keep each monitor's next probe as near as it was, instead of leaving it blind for `secs` longer."""
        with db.write():
            moved = db.rows(
                "UPDATE automation SET next_at = next_at - ?1, due_at = min(due_at, next_at - ?1), cued_at = NULL "
                "WHERE state = 'active' AND lane IS NOT NULL RETURNING lane",
                secs,
            )
            for (lane,) in set(moved):
                self._ledger.retime(lane)

    def _claim(self, lane: str) -> list[tuple[int, int, Target]]:
        """The next batch: what is due, and what nearly is if there is room."""
        now = self._ledger.clock.now()
        adapter = self._adapter(lane)
        size = adapter.batch_size if isinstance(adapter, Adapter) else 1
        rows = db.rows(_DUE, lane, now + slack(float("inf")), now, size + _TWINS)
        if not rows or rows[0][4] > now:
            return []
        claimed = []
        urls: set[str] = set()
        for automation_id, generation, spec_json, url, due_at, gap, exact in rows:
            if (url in urls or len(urls) < size) and due_at <= now + (0 if exact else slack(gap)):
                try:
                    claimed.append((automation_id, generation, msgspec.json.decode(spec_json, type=MonitorSpec).target))
                    urls.add(url)
                except (msgspec.DecodeError, TypeError):
                    self._ledger.set_aside(automation_id, Corrupt(automation_id))
        return claimed or self._claim(lane)

    def _probe(self, lane: str, claimed: list[tuple[int, int, Target]]) -> None:
        at, adapter = self._ledger.clock.now(), self._adapter(lane)
        targets = list(dict.fromkeys(target for _, _, target in claimed))  # one watched twice is read once
        read = _read(adapter, targets) if isinstance(adapter, Adapter) else [adapter] * len(targets)
        results = dict(zip(targets, read, strict=True))
        if self._stopping():
            return
        pacer = self._pacers.setdefault(lane, Pacer(lane))
        pacer.review(adapter if isinstance(adapter, Adapter) else None, at)
        probes = [
            Probe(automation_id, generation, at, results[target]) for automation_id, generation, target in claimed
        ]
        self._record(lane, probes, pacer)

    def _record(self, lane: str, probes: list[Probe], pacer: Pacer) -> None:
        try:
            self._recorder.record(lane, probes, pacer)
        except StorageError:
            raise
        except Exception as error:
            if len(probes) == 1:
                self._ledger.set_aside(probes[0].automation_id, error)
            else:
                for probe in probes:
                    self._record(lane, [probe], pacer)

    def _adapter(self, lane: str) -> Adapter | ForgeError:
        try:
            return self._forges.adapter(lane)
        except ForgeError as error:
            return error
        except Exception:
            log.exception("No adapter for %s", lane)
            return ForgeError("transient", "Its forge could not be set up; see Kiro Monitor's log.")


def _read(adapter: Adapter, targets: list[Target]) -> list[Snapshot | ForgeError]:
    """A fault in an adapter is an error of the one pull request that provokes it."""
    try:
        return adapter.read(targets)
    except Exception as error:
        if len(targets) > 1:
            return [result for target in targets for result in _read(adapter, [target])]
        log.exception("Reading %s failed", targets[0].url)
        return [ForgeError("transient", f"The forge's reply could not be understood ({type(error).__name__}).")]
