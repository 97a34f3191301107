"""From a Python module to the definitions of its graphs."""
