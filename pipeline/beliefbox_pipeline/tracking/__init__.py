"""MLflow tracking. Stages post records to an outbox, and a courier delivers them."""
