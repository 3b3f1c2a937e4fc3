"""Three ways to answer a claim from a warm pool: Pinfold, the floor and the peer."""
