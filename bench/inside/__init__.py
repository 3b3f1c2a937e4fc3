"""Programs that run in pods, and so import nothing from the rest of the benchmark."""
