"""What is known of each harness. Nothing here imports an agent SDK."""
