"""Worst cases in closed form, for the star form and the flow form."""
