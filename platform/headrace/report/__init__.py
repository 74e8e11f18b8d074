"""The report: whether the data is right, the week's figures, and then operations, on one page."""
