"""The broker: all that a sandbox can reach. It trusts nothing that it is sent."""
