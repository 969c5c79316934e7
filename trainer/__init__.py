"""Training: settings, the state machine, one update, the backends, checkpoints and the loop."""
