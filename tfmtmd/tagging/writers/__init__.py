"""Tagged text in the formats that `tag` prints. No TensorFlow."""
