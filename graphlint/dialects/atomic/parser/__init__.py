"""From the YAML document of a graph to the records of `model`."""
