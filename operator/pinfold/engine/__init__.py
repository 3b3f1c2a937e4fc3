"""The engine process: the reconcilers, the broker and the HTTP API around one store."""
