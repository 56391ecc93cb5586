"""What a model is, without TensorFlow: its config, its inputs and encoder, and its folder."""
