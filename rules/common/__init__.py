"""Rules that hold for any graph, written once on the model."""
