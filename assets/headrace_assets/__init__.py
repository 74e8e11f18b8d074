"""What is built. One folder for each stage of a row's way: lake, raw, models."""
