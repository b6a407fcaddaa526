"""The few operations that nearly all training time goes into."""
