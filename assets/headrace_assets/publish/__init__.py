"""Takes tested marts and their change logs, and writes the Parquet files and views that readers open.

A mart here is any model outside the schemas raw, staging and intermediate. `publishing` decides what to
write, `parquet_files` writes it, `publications` shows it at once, and `views` writes `serve.duckdb`.
"""
