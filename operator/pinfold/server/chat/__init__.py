"""The chat API: the engine creates AgentRuns and Decisions for a caller who could have created them."""
