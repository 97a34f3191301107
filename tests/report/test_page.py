"""The HTML page, driven in headless Chromium."""

import shutil

import pytest

import graphlint
from benchmarks.generators.atomic import generate_graph_text, generate_nested_loops, generate_sequential_loops
from benchmarks.measurement import DIALECTS, get_generators
from graphlint.report.html_page import render_page
from tests.examples import ENDLESS, EXAMPLES
from tests.report.graphs import build_unsafe_graph


@pytest.fixture(scope="module")
def page():
    """One tab for all tests, because each new tab starts a renderer process."""
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()


@pytest.fixture
def open_page(page, tmp_path):
    """Load the page of the graphs at a path. The test fails on a script error, a dialog or a network request."""
    errors = []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: errors.append(message.text),
        "dialog": lambda dialog: (errors.append(dialog.message), dialog.dismiss()),
        "request": lambda request: request.url.startswith("file:") or errors.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)

    def load_page(path, width=1280):
        (tmp_path / "page.html").write_text(render_page(graphlint.load_all(path)), "utf-8")
        page.set_viewport_size({"width": width, "height": 720})
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield load_page
    page.evaluate("0")  # a round trip, which delivers the pending events
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert errors == []


@pytest.mark.parametrize("directory", sorted(EXAMPLES.iterdir()), ids=lambda directory: directory.name)
def test_next_button_advances_run(open_page, directory):
    page, workflows = open_page(directory), graphlint.load_all(directory)
    if len(workflows) > 1:
        page.select_option("#graph", index=len(workflows) - 1)
    main = page.locator("main:visible")
    assert main.locator(".node").count() == len(workflows[-1].nodes)
    assert main.locator(".verdict").inner_text() == workflows[-1].prove().verdict
    main.locator(".next").click()
    assert main.locator(".progress").inner_text().startswith("Move 2 of")
    assert main.locator(".node.current").count() == 1


def test_counterexample_shows_counters_and_edge(open_page, project):
    page = open_page(project({"graph.yaml": ENDLESS}))
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    assert page.locator(".counters").inner_text() == "build 3"
    assert page.locator(".progress").inner_text().endswith("the loop repeats forever")
    assert page.locator(".edge.error.current .label").text_content() == "fail"


@pytest.mark.parametrize("loops", [generate_sequential_loops, generate_nested_loops])
def test_current_step_stays_visible_in_large_graph(open_page, project, loops):
    page = open_page(project({"graph.yaml": generate_graph_text("big", 200, loops(100))}))
    page.locator("input").fill("150")
    assert 0 < page.locator(".node.current").bounding_box()["y"] < page.viewport_size["height"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_large_graph_shows_counters_of_current_step(open_page, project, dialect):
    page = open_page(project(next(iter(get_generators(dialect).values()))(320, 0)))
    main = page.locator("main:visible")
    main.locator("input").fill(main.locator("input").get_attribute("max"))
    assert main.locator(".node.current").count() == 1
    if dialect in ("atomic", "agent-graph", "conductor"):
        assert main.locator(".counters").inner_text()


def test_page_escapes_graph_text(open_page, project):
    page = open_page(project({"graph.yaml": build_unsafe_graph()}))
    page.keyboard.press("ArrowRight")
    assert page.locator("h1").inner_text().startswith("</script><img src=x")
    assert page.locator(".steps .current i").inner_text().startswith("</script><img src=x")
    assert page.locator("img").count() == 0


def is_inside_canvas(page, selector):
    shape, canvas = page.locator(selector).bounding_box(), page.locator(".canvas").bounding_box()
    return all(
        canvas[start] <= shape[start] and shape[start] + shape[size] <= canvas[start] + canvas[size]
        for start, size in (("x", "width"), ("y", "height"))
    )


@pytest.mark.parametrize("width", [1280, 360])
def test_page_opens_on_finding_and_fits_on_request(open_page, project, width):
    text = generate_graph_text("big", 200, generate_sequential_loops(100)).replace(
        "  - 'loop bound: p121 -->|redo0| p120 at most 2 rounds'\n", ""
    )
    page = open_page(project({"graph.yaml": text}), width)
    assert page.evaluate("document.documentElement.scrollWidth") == width
    assert is_inside_canvas(page, ".edge.error rect")
    assert not is_inside_canvas(page, ".viewport")
    page.keyboard.press("0")
    assert is_inside_canvas(page, ".viewport")
    page.locator(".finding.error").press("Enter")
    assert is_inside_canvas(page, ".edge.error rect")
    assert page.locator(".edge.error rect").bounding_box()["width"] > 20


def test_keyboard_and_pointer_zoom_and_pan(open_page, project):
    page = open_page(project({"graph.yaml": ENDLESS}))
    get_bounds = page.locator(".node rect").first.bounding_box
    initial = get_bounds()
    page.keyboard.press("+")
    assert get_bounds()["width"] == pytest.approx(1.3 * initial["width"], rel=0.02)
    page.locator(".zoom-out").click()
    page.locator(".canvas").press("ArrowDown")
    assert get_bounds()["y"] == pytest.approx(initial["y"] - 80, abs=1)
    page.mouse.move(100, 300)
    page.mouse.down()
    page.mouse.move(150, 300)
    page.mouse.up()
    assert get_bounds()["x"] == pytest.approx(initial["x"] + 50, abs=1)
    page.locator("svg").dispatch_event("wheel", {"deltaY": -200})
    assert get_bounds()["width"] > 1.3 * initial["width"]
