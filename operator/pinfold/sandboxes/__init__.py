"""The operator: profiles, pools, claims, the pod spec and network policy."""
