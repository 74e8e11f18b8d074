"""Runs heavy ingest on ECS Spot, and sees every `ingest` run to its end.

In come `ingest` runs, each with a batch of files. Out go ECS tasks, which dagster-aws starts and stops, an
outcome in each run's tags, and the files that a run left unfinished, back in the ledger's queue.
"""
