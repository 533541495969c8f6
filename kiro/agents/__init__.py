"""Coding agents as child processes, spoken to over the Agent Client Protocol."""
