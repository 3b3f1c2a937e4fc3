"""The HTTP API that users call: run events, conversations, and calls on plain sandboxes."""
