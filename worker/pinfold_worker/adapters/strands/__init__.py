"""The adapter for Strands Agents."""
