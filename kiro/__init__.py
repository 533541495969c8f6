"""Kiro Monitor: watches pull requests and runs goal loops for a coding agent."""
