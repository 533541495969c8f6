"""From a chat message arriving until its turn is queued.

The methods are in `slack_intake` and `chat_intake`.
"""

from benchmarks import chat_intake, slack_intake
from benchmarks.report import Figure


def run(_folder):
    for module in (slack_intake, chat_intake):
        for name, secs in module.measure().items():
            yield Figure(name, secs * 1000, "ms", under=50)
