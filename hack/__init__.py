"""Development tooling: the local cluster, its images and the install. Never part of the product."""
