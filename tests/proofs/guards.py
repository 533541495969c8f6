"""Remove each guard in turn, in a copy of the project, and show that the model-based test then fails.

Run as `python -m tests.proofs.guards [WORD...]`. It fails if that test passes without a guard, or a guard has moved.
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
    ("accepted keys stored", "rules/monitor.py", "if key not in again)", "if False)"),
    ("no wake for an accepted key", "rules/triage.py", "or problem.key not in accepted]", "or True]"),
    ("a key for each head", "rules/verdict.py", 'f"check:{snapshot.head}:{check.group}', 'f"check::{check.group}'),
    ("a hold ends", "rules/triage.py", "if now < hold.since + HOLD_SECS", "if True"),
    ("ready settles", "rules/monitor.py", "step.now >= monitor.green_since + step.facts.settle_secs", "True"),
    ("readings in a turn only display", "automations/engine.py", "record.conversation_id in running", "False"),
    ("a raced probe is discarded", "automations/probing.py", " and record.generation == probe.generation", ""),
    ("turn budget", "rules/budgets.py", "usage.turns >= spec.max_agent_turns", "False"),
    ("token budget", "rules/budgets.py", "usage.tokens >= spec.max_tokens", "False"),
    ("runtime budget", "rules/lifecycle.py", "(self.after.next_at, self.after.ends_at)", "(self.after.next_at,)"),
    ("a timer for each due time", "automations/engine.py", "for lane in lanes:", "for lane in ():"),
    ("a clock set back", "gateway.py", "jump < -_JUMP_SECS", "False"),
    (
        "a lost turn is closed",
        "conversations/turns.py",
        "if turn := Turn.running(conversation_id):",
        "if turn := None:",
    ),
    ("an ending is told", "automations/engine.py", 'Notify("ended", text', 'Notify("local", text'),
]


def model_test_fails(file, guard, stand_in):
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
    assert not model_test_fails(file, guard, guard), "the model-based test fails with every guard in place"
    results = []
    for name, *edit in GUARDS:
        if not words or any(word in name for word in words):
            results.append(model_test_fails(*edit))
            print(f"{'caught' if results[-1] else 'NOT CAUGHT':<11}{name}", flush=True)
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return not all(results)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
