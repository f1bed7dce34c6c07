"""Everything that knows about folders, DVC, MLflow or the terminal."""
