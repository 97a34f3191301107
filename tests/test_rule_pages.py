from graphlint.config.plugins import load_plugins
from graphlint.report.rule_docs import format_rule_key, load_rule_examples
from tests.rule_pages import REFERENCE_PATH, generate_files


def test_generated_files_are_current():
    stale_paths = [path.name for path, text in generate_files().items() if path.read_text("utf-8") != text]
    assert stale_paths == [], "run: python -m tests.rule_pages"


def test_markdown_format_matches_reference(cli):
    assert cli("rules", "--format", "markdown").out == REFERENCE_PATH.read_text("utf-8")


def test_each_rule_has_example():
    assert list(load_rule_examples()) == list(map(format_rule_key, load_plugins().get_all_rules()))


def test_rule_page_shows_failing_and_passing_excerpt(cli):
    _, failing, passing = cli("rules", "short-timeout").out.replace("Passes, in", "Fails, in").split("Fails, in")
    (marked_row,) = [row for row in failing.splitlines() if row.startswith("    > ")]
    assert '"timeout"' in marked_row and "= 'timeout' is in milliseconds" in failing
    assert '"timeout"' in passing and marked_row.removeprefix("    > ") not in passing
