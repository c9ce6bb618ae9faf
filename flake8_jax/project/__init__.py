"""The checked project: its modules, and where imports lead."""
