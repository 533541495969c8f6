"""How long a service that answered 429 wants us to wait."""

import re

_UNSTATED_SECS = 30
_LONGEST_SECS = 3600


def wait_asked(retry_after: str | None) -> float:
    if retry_after and re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return min(float(retry_after), _LONGEST_SECS)
    return _UNSTATED_SECS
