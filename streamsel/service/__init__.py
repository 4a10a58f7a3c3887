"""The service: jobs, and the worker that runs them from Kafka."""
