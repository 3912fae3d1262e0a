"""The training of the model behind the `risk` and `promotional` signals, with its examples."""
