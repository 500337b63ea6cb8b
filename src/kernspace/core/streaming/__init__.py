"""Learning from a stream: buffering, settling, and a basis that moves."""
