"""Is the model good? Scores, neighbours, the report and the paper's ablations."""
