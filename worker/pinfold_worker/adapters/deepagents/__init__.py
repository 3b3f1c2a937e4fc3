"""The adapter for LangChain's deepagents."""
