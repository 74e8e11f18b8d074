"""dlt's `sql_table` to Parquet, by pyarrow. Usage, in dlt's venv: peer_dlt_sql_table.py URL TABLE FOLDER"""

import sys

import dlt
from dlt.sources.sql_database import sql_table

if __name__ == "__main__":
    url, table, folder = sys.argv[1:]
    destination = dlt.destinations.filesystem(f"{folder}/lake")
    pipeline = dlt.pipeline("peer", pipelines_dir=f"{folder}/state", destination=destination)
    pipeline.run(sql_table(url, table, backend="pyarrow"), loader_file_format="parquet")
    print(pipeline.last_trace.last_normalize_info.row_counts[table])
