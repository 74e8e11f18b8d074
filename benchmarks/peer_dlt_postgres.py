"""dlt's merge into Postgres. Usage, in dlt's venv: peer_dlt_postgres.py URL FOLDER PARQUET"""

import sys
import time

import dlt
import pyarrow.parquet

if __name__ == "__main__":
    url, folder, file = sys.argv[1:]
    pipeline = dlt.pipeline("peer", pipelines_dir=folder, destination=dlt.destinations.postgres(url))
    began = time.process_time()
    # Arrow and CSV are its quickest way, and a peer should be at its best.
    pipeline.run(
        pyarrow.parquet.read_table(file),
        table_name="items",
        write_disposition="merge",
        primary_key="id",
        columns={"deleted": {"hard_delete": True}},
        loader_file_format="csv",
    )
    print(time.process_time() - began, time.process_time())
