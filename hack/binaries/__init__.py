"""Real Kubernetes straight from binaries, for Linux machines where no Docker engine answers."""
