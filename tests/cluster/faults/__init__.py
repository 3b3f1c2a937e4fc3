"""Tests that run the control plane under the fault launcher. As a package, they share one rollout of it."""
