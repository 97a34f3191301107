"""From a graph definition to a system of supersteps: the routes of each task, their variables, and the system."""
