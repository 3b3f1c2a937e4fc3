"""The long fault runs. As a package, they share one rollout of the fault launcher."""
