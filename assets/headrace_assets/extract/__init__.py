"""MongoDB to pages of BSON: a snapshot once, and then the change stream."""
