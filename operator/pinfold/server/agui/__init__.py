"""The chat API in the AG-UI protocol."""
