"""Pure decisions: the lifecycle, verdicts, budgets and pace. No I/O; the time is an argument."""
