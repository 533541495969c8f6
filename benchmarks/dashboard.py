"""Pages and refreshes with 1,000 automations and 10,000 messages, against ten of each.

The method is in `pages`.
"""

from benchmarks import pages
from benchmarks.report import growth


def run(_folder):
    for name, small_secs, large_secs in pages.measure():
        yield growth(name, small_secs, large_secs, at_most=3)
