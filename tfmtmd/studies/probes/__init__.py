"""Linear models that show what vectors add to discrete features. No TensorFlow."""
