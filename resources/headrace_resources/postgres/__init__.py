"""Reads a Postgres table: a URL goes in; its catalogue entry, rows as JSON and changed keys come out.

`connection` talks to the server, `catalogue` describes a table, `rows` reads it, and `slot` follows its
changes by logical replication. Nothing here writes to a table, and no error holds the password.
"""
