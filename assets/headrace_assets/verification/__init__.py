"""Builds the warehouse again from the lake, aside: to compare it, or to swap it in."""
