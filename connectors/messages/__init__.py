"""The versioned messages of a job, as JSON or MessagePack. They know nothing of Kafka."""
