"""The untrusted half of Pinfold: what runs inside a sandbox."""
