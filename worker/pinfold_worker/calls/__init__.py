"""Commands and file transfers in a plain sandbox. The SDK and the engine share the protocol's modules."""
