"""Memory: records that outlast conversations, kept apart by scope."""
