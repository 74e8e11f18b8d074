"""Takes tested models and their change logs, and sends each destination the rows that it lacks.

`exporting` runs one export: `selecting` reads the rows, `planning` and `differences` compare them with
`sent_keys`, and `sending` hands the result to the destination. `records` says how each export stands, and
`offers` what the last update left for them.
"""
