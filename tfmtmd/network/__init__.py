"""The `keras.Model`, and the Keras side of each input and encoder."""
