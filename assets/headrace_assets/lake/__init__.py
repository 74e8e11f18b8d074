"""Landing to the lake: a ledger job for each file, and typed Parquet. It never opens the warehouse."""
