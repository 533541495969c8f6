"""Kiro Monitor from a checkout, with its data in `instance/`."""

from pathlib import Path

from kiro.cli import main

if __name__ == "__main__":
    main(default_instance=Path(__file__).with_name("instance"))
