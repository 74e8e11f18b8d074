"""Takes tested marts and their change logs, and writes the Parquet files and views that readers open."""
