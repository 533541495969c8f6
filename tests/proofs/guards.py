"""Remove each guard in turn, in a copy of the project, and show that the model-based test then fails.

Run as `python -m tests.proofs.guards [WORD...]`. It fails if a guard goes unmissed, or is no longer where it was.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]

# What it guards, its file under kiro/, its text, and what takes its place.
GUARDS = [
    ("one live automation", "automations/arming.py", 'if latest and latest.state != "ended":', "if False:"),
    (
        "ended records frozen",
        "store/migrations/0001_initial.py",
        "UPDATE ON automation WHEN OLD",
        "UPDATE ON automation WHEN 0 AND OLD",
    ),
    ("accepted keys stored", "automations/monitor_wakes.py", "if key not in again:", "if False:"),
    ("no wake for a told key", "rules/policy.py", "if memory.retry or problem.key not in told]", "]"),
    ("a key for each head", "rules/verdict.py", 'f"check:{snapshot.head}:{check.group}', 'f"check::{check.group}'),
    ("a hold ends", "rules/policy.py", "new if case.at >= memory.held_since + HOLD_SECS else []", "[]"),
    ("ready settles", "rules/policy.py", "case.at >= memory.green_since + case.settle_secs", "True"),
    ("readings in a turn only display", "automations/recording.py", "automation.conversation_id in busy", "False"),
    ("a raced probe is discarded", "automations/recording.py", " or automation.generation != probe.generation", ""),
    ("turn budget", "rules/budgets.py", "usage.turns >= spec.max_agent_turns", "False"),
    ("token budget", "rules/budgets.py", "usage.tokens >= spec.max_tokens", "False"),
    ("runtime budget", "automations/ledger.py", "(automation.next_at, automation.ends_at)", "(automation.next_at,)"),
    ("a timer for each due time", "automations/recording.py", "            self._ledger.retime(lane)\n", ""),
    ("a clock set back", "gateway.py", "jump < -_JUMP_SECS", "False"),
    (
        "a lost turn is closed",
        "conversations/turns.py",
        "if turn := Turn.running(conversation_id):",
        "if turn := None:",
    ),
    ("an ending is told", "automations/ledger.py", 'text, "ended", automation.id', 'text, "local", automation.id'),
]


def is_missed(file, guard, stand_in):
    with tempfile.TemporaryDirectory() as folder:
        for part in ("kiro", "tests", "templates", "static"):
            shutil.copytree(ROOT / part, Path(folder, part), ignore=shutil.ignore_patterns("peers", "__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", folder)
        source = Path(folder, "kiro", file)
        assert source.read_text().count(guard) == 1, f"{guard!r} is not in {file} exactly once"
        source.write_text(source.read_text().replace(guard, stand_in))
        command = [sys.executable, "-m", "pytest", "-qx", "tests/proofs/test_model.py"]
        return subprocess.run(command, cwd=folder, capture_output=True).returncode == 1


def main(words):
    _, file, guard, _ = GUARDS[0]
    assert not is_missed(file, guard, guard), "the model-based test fails with every guard in place"
    results = []
    for name, *edit in GUARDS:
        if not words or any(word in name for word in words):
            results.append(is_missed(*edit))
            print(f"{'caught' if results[-1] else 'NOT CAUGHT':<11}{name}", flush=True)
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
