"""The SQLite file: models, migrations and stored timers."""
