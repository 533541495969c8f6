"""From a chat message arriving until its turn is queued.

The methods are in `slack_intake` and `chat_intake`.
"""

from importlib import import_module

from benchmarks.report import Figure


def run(_folder):
    for module in ("chat_intake", "slack_intake"):
        for name, secs in import_module(f"benchmarks.{module}").measure().items():
            yield Figure(name, secs * 1000, "ms", under=50)
