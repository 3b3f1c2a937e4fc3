"""Pinfold runs AI agents on Kubernetes without trusting them."""
