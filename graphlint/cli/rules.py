"""`graphlint rules`."""

import click

from graphlint.config.errors import UsageError
from graphlint.config.plugins import load_plugins
from graphlint.report.rule_docs import render_rule_list, render_rule_page, render_rule_reference, render_rules_json
from graphlint.source import format_list, quote_value, suggest_name

from .common import PLUGIN_OPTION, write_stdout


@click.command("rules", params=[PLUGIN_OPTION])
@click.argument("name", required=False)
@click.option("--dialect", metavar="NAME", help="List only the rules that run on this dialect.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    help="Output format.  [default: text]",
)
def show_rules(name: str | None, dialect: str | None, output_format: str, plugins: tuple[str, ...]) -> None:
    """List the rules, or show the documentation of the rule NAME."""
    registry = load_plugins(plugins)
    if dialect and dialect not in registry.dialects:
        hint = suggest_name(dialect, registry.dialects, f"expected {format_list(registry.dialects, 'or', 20)}")
        raise UsageError(f"unknown dialect {quote_value(dialect)}; {hint}")
    rules = [rule for rule in registry.get_all_rules() if not dialect or rule.dialect in (None, dialect)]
    selected_rules = [rule for rule in rules if name in (None, rule.name)]
    if name and not selected_rules:
        hint = suggest_name(name, [rule.name for rule in rules], "'graphlint rules' lists the rules")
        raise UsageError(f"unknown rule {quote_value(name)}; {hint}")
    renderers = {
        "json": render_rules_json,
        "markdown": render_rule_reference,
        "text": render_rule_page if name else render_rule_list,
    }
    write_stdout(renderers[output_format](selected_rules))
