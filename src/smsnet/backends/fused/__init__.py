"""The fused CPU engine: a model's blocks are planned into steps once, and one compiled loop runs them."""
