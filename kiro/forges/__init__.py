"""Reading pull requests: a URL becomes a Target, and one adapter per forge turns Targets into Snapshots."""
