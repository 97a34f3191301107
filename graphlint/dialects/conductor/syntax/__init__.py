"""The two expression languages of Conductor: Jinja2 templates and bare Python conditions."""
