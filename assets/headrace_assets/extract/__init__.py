"""A MongoDB collection or a Postgres table goes in; pages of its records come out, for the lake.

`extracting` takes a snapshot once and then the changes, and is the same for both databases. Only the two
readers differ. `feeds` has what is remembered between runs, and `slots` looks after Postgres's slots.
"""
