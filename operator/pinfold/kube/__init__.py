"""Kubernetes plumbing. `client`, `credentials`, `errors` and `resources` need none of the `server` extra."""
