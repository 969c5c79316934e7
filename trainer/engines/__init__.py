"""The backends. Nothing outside this package imports accelerate or deepspeed."""
