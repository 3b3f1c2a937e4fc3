"""Images: what goes into each, and how it reaches a node by digest."""
