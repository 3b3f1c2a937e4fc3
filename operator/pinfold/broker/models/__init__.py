"""The model gateway. It passes each vendor's own protocol through, less whatever would reach past the sandbox."""
