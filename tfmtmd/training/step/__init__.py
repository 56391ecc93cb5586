"""One step of training: losses, gradients and optimizers."""
