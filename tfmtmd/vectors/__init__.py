"""Word vectors: their files, skip-gram, and transfer between domains. No TensorFlow."""
