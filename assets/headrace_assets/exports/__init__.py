"""Takes tested models and their change logs, and sends each destination the rows that it lacks."""
