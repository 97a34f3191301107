"""The run semantics of the star form and of the flow form."""
