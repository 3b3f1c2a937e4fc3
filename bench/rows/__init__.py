"""Groups of rows. Each sets up what it needs, and yields figures."""
