"""The real server under kills and faults, judged from outside. Run it with `python -m tests.soak`."""
