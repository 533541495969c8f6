"""Pure decisions: readiness, the wake policy, budgets and deadlines. No I/O; the time is an argument."""
