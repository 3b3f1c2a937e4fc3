"""The conformance suite, in real pods."""
