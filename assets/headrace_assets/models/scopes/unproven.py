"""Why a select cannot be patched, in words for the analyst who wrote it."""


class Unproven(Exception):
    """Some part of the select stands in the way of a scope."""


class NotAKey(Unproven):
    """The trouble is only that the column which was tried is no key. Another column may tell more."""


class Unwatched(Unproven):
    """The select's rows can change although none of its inputs does, so every run must recompute it."""


class OnTheClock(Unwatched):
    """The select reads the clock or chance, and nothing else but its inputs."""
