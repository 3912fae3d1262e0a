"""The three sampling strategies, and the evidence that a synthesiser reads."""
