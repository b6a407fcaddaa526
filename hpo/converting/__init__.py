"""A Kim CNN for TensorFlow. Nothing outside this package imports TensorFlow or Keras."""
