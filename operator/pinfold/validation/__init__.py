"""The catalog, and checks of Agents and manifests that have not been applied. It needs no server extra."""
