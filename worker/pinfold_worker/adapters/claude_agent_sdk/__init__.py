"""The adapter for the Claude Agent SDK, which drives a CLI in a child process."""
