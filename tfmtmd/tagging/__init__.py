"""A model at work in this process: NumPy around the kernels. No TensorFlow.

An export does the same in core ops, by `serving.graph.decoder`. Tests feed both and compare.
"""
