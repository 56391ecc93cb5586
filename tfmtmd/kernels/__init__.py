"""The loops that a CPU runs fastest as compiled code, on NumPy arrays. No TensorFlow.

Sequences lie end to end here, with no padding, and `lengths` tells them apart.
"""
