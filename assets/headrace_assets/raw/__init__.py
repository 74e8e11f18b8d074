"""The lake to the raw tables and their change logs, in one atomic step."""
