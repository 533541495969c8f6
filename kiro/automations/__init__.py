"""Monitors and loops: their operations, probing and cycling."""
