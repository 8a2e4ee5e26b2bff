// Mouse, keyboard and toolbar for a timeline.

import { briefDetails } from "./details.js";

function actionsOf(timeline) {
  return {
    in: () => timeline.zoom(0.5),
    out: () => timeline.zoom(2),
    all: () => timeline.frame(0, timeline.bars.span, 0.02),
    left: () => timeline.pan(-0.2),
    right: () => timeline.pan(0.2),
    next: () => timeline.step(1),
    previous: () => timeline.step(-1),
    untrusted: () => timeline.nextUntrusted(),
    earlier: () => timeline.move(-1, 0),
    later: () => timeline.move(1, 0),
    above: () => timeline.move(0, -1),
    below: () => timeline.move(0, 1),
    fit: () => timeline.selected >= 0 && timeline.reveal(timeline.selected),
    clear: () => {
      timeline.mark(null);
      timeline.select(-1);
    },
  };
}

const KEYS = {
  in: ["+", "=", "w"],
  out: ["-", "s"],
  all: ["0", "Home"],
  left: ["ArrowLeft", "a"],
  right: ["ArrowRight", "d"],
  next: ["n", "Enter"],
  previous: ["p"],
  untrusted: ["u"],
  earlier: [","],
  later: ["."],
  above: ["ArrowUp"],
  below: ["ArrowDown"],
  fit: ["f", "F"],
  clear: ["Escape"],
};

function showTooltip(tooltip, timeline, event) {
  const bar = timeline.barAt(event.offsetX, event.offsetY);
  tooltip.hidden = bar < 0;
  if (bar < 0) return;
  tooltip.replaceChildren(...briefDetails(timeline, bar));
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20), 0)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 16, innerHeight - tooltip.offsetHeight - 4)}px`;
}

function attachPointer(tooltip, timeline) {
  const { canvas } = timeline;
  let drag = null;
  canvas.addEventListener("pointerdown", (event) => {
    drag = { x: event.clientX, moved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return showTooltip(tooltip, timeline, event);
    if (!drag.moved && Math.abs(event.clientX - drag.x) < 4) return;
    tooltip.hidden = true;
    timeline.pan((drag.x - event.clientX) / (timeline.width - timeline.gutter));
    drag = { x: event.clientX, moved: true };
  });
  canvas.addEventListener("pointerup", (event) => {
    if (drag && !drag.moved) timeline.select(timeline.barAt(event.offsetX, event.offsetY));
    drag = null;
  });
  canvas.addEventListener("pointerleave", () => {
    tooltip.hidden = true;
    drag = null;
  });
  canvas.addEventListener(
    "wheel",
    (event) => {
      // Over the lane titles, the wheel scrolls as usual.
      if (event.offsetX < timeline.gutter) return;
      event.preventDefault();
      tooltip.hidden = true;
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) timeline.pan(event.deltaX / timeline.width);
      else timeline.zoom(1.003 ** event.deltaY, timeline.timeAt(event.offsetX));
    },
    { passive: false },
  );
}

export function attachControls(section, timeline) {
  const actions = actionsOf(timeline);
  attachPointer(section.querySelector(".tooltip"), timeline);
  for (const button of section.querySelectorAll("[data-action]")) {
    button.addEventListener("click", actions[button.dataset.action]);
  }
  timeline.canvas.addEventListener("keydown", (event) => {
    const action = Object.keys(KEYS).find((name) => KEYS[name].includes(event.key));
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[action]();
  });
  const search = section.querySelector(".search");
  search.addEventListener("input", () => timeline.search(search.value.trim()));
  search.addEventListener("keydown", (event) => event.key === "Enter" && timeline.step(event.shiftKey ? -1 : 1));
  section.querySelector(".estimate")?.addEventListener("change", (event) => {
    timeline.showsGuess = event.target.checked;
    timeline.select(timeline.selected);
  });
}
