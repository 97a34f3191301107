
const ARROW_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// Text from a graph enters the document only through textContent.
function createElement(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// The drawing, findings and stepper of one graph. `main` must be visible, since the drawing is measured.
class GraphView {
  constructor(main) {
    this.main = main;
    this.viewport = new Viewport(this.query(".canvas"));
    this.runs = JSON.parse(this.query("script").textContent);
    if (this.runs.length) this.#initializeStepper();
    for (const finding of main.querySelectorAll(".finding")) {
      finding.onclick = () => this.selectFinding(finding);
      finding.onkeydown = (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        finding.click();
      };
    }
    const firstFinding = this.query('.finding:not(.note, [data-element=""])');
    if (firstFinding) this.selectFinding(firstFinding);
    else this.viewport.focusElement(this.query(".node.current") ?? this.query(".node"));
  }

  query(selector) {
    return this.main.querySelector(selector);
  }

  findShape(id) {
    return this.query(`svg [data-id="${id}"]`);
  }

  // Makes `elements` the only ones with the class `className`.
  markElements(className, elements) {
    for (const element of this.main.querySelectorAll(`.${className}`)) element.classList.remove(className);
    for (const element of elements) element?.classList.add(className);
  }

  selectFinding(finding) {
    const shape = this.findShape(finding.dataset.element);
    this.markElements("selected", [finding, shape]);
    if (shape) this.viewport.focusElement(shape);
  }

  #initializeStepper() {
    this.query(".stepper").hidden = false;
    this.runSelect = this.query(".stepper select");
    this.slider = this.query("input");
    this.runSelect.append(...this.runs.map((run) => createElement("option", run.title)));
    this.runSelect.onchange = () => this.loadRun();
    this.slider.oninput = () => this.stepBy(0);
    this.query(".previous").onclick = () => this.stepBy(-1);
    this.query(".next").onclick = () => this.stepBy(1);
    this.loadRun();
  }

  loadRun() {
    const { frames } = this.runs[this.runSelect.selectedIndex];
    const items = frames.map((frame, index) => {
      const item = createElement("li", frame.node);
      if (frame.move !== null) item.append(createElement("i", frame.move));
      item.onclick = () => this.showFrame(index);
      return item;
    });
    this.slider.max = frames.length - 1;
    this.query(".steps").replaceChildren(...items);
    this.showFrame(0);
  }

  stepBy(offset) {
    if (this.runs.length) this.showFrame(Number(this.slider.value) + offset);
  }

  showFrame(requestedIndex) {
    const { frames, ending } = this.runs[this.runSelect.selectedIndex];
    const index = Math.max(0, Math.min(requestedIndex, frames.length - 1));
    const frame = frames[index];
    const isLast = index === frames.length - 1;
    this.slider.value = index;
    this.query(".previous").ariaDisabled = index === 0;
    this.query(".next").ariaDisabled = isLast;

    const list = this.query(".steps");
    const shapes = [frame.box, ...frame.edges].map((id) => this.findShape(id));
    this.markElements("current", [...shapes, list.children[index]]);
    list.scrollTop = list.children[index].offsetTop - list.clientHeight / 2;
    this.viewport.revealElement(shapes[0]);

    const progress = `Move ${index + 1} of ${frames.length}, ${frame.steps} ${frame.steps === 1 ? "step" : "steps"} so far`;
    this.query(".progress").textContent = isLast ? `${progress}: ${ending}` : progress;
    const counters = new Map(frames.slice(0, index + 1).flatMap((previous) => previous.counters));
    const changed = new Map(frame.counters);
    const badges = [...counters].map(([name, count]) =>
      createElement("span", `${name} ${count}`, changed.has(name) ? "changed" : ""),
    );
    this.query(".counters").replaceChildren(...(badges.length ? badges : [createElement("span", "all counters 0")]));
  }

  // Returns whether the key of `event` has an action.
  handleKey(event) {
    const [deltaX, deltaY] = ARROW_DIRECTIONS[event.key] ?? [0, 0];
    const shouldPan = event.shiftKey || event.target.matches(".canvas");
    if (event.key === "+" || event.key === "=") this.viewport.zoomBy(ZOOM_FACTOR);
    else if (event.key === "-") this.viewport.zoomBy(1 / ZOOM_FACTOR);
    else if (event.key === "0") this.viewport.fitContent();
    else if (shouldPan && (deltaX || deltaY)) this.viewport.panBy(-deltaX * PAN_DISTANCE, -deltaY * PAN_DISTANCE);
    else if (deltaX) this.stepBy(deltaX);
    else return false;
    return true;
  }
}

const mains = [...document.querySelectorAll("main")];
const views = [];
let activeView;

function showGraph(graphIndex) {
  mains.forEach((main, index) => (main.hidden = index !== graphIndex));
  activeView = views[graphIndex] ??= new GraphView(mains[graphIndex]);
}

showGraph(0);
document.getElementById("graph")?.addEventListener("change", (event) => showGraph(event.target.selectedIndex));
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
  if (activeView.handleKey(event)) event.preventDefault();
});
