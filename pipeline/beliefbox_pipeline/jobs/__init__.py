"""Running training: jobs, the workers that take their tasks, and sweeps' trials."""
