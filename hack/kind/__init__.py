"""The local cluster on kind, for machines where a Docker engine answers."""
