// The state of a timeline: what is in view, selected and searched for.

import { ANY_DOUBT, lowerBound } from "./bars.js";
import { numbers } from "./columns.js";
import { fullDetails } from "./details.js";
import { AXIS, LANE, Painter } from "./painter.js";

const FOOT = 20;
const TALLEST = 518;
const NARROWEST_SPAN = 20;

export class Timeline {
  selected = -1;
  partners = [];
  /** The bars that a search or a finding picked out, as a mask and as a list. */
  marked = null;
  matches = [];
  showsGuess = false;

  constructor(section, bars) {
    this.section = section;
    this.bars = bars;
    this.viewport = section.querySelector(".viewport");
    this.canvas = section.querySelector("canvas");
    this.painter = new Painter(this.canvas, this);
    const fullHeight = AXIS + bars.lanes.length * LANE + FOOT;
    this.height = Math.min(fullHeight, TALLEST);
    this.canvas.parentElement.style.height = `${fullHeight}px`;
    this.canvas.style.height = `${this.height}px`;
    this.painter.restyle();
    this.measure();
    this.frame(...bars.focus, 0.02);
    new ResizeObserver(() => this.measure() && this.draw()).observe(this.viewport);
    this.viewport.addEventListener("scroll", () => this.draw());
  }

  measure() {
    if (this.width === this.viewport.clientWidth) return false;
    this.width = this.viewport.clientWidth;
    this.gutter = this.width < 600 ? 84 : 150;
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    return true;
  }

  restyle() {
    this.painter.restyle();
    this.draw();
  }

  draw() {
    this.scale = Math.max(this.width - this.gutter, 1) / (this.to - this.from);
    this.painter.paint();
    Object.assign(this.section.dataset, { from: this.from, to: this.to, selected: this.selected });
  }

  xOf(time) {
    return this.gutter + (time - this.from) * this.scale;
  }

  clampedX(time) {
    return Math.min(Math.max(this.xOf(time), -20), this.width + 20);
  }

  timeAt(x) {
    return this.from + (x - this.gutter) / this.scale;
  }

  laneTop(index) {
    return AXIS + index * LANE - this.viewport.scrollTop;
  }

  isGuessed(bar) {
    return this.showsGuess && this.bars.guesses.has(bar);
  }

  extentOf(bar) {
    const [start, length] = this.isGuessed(bar)
      ? this.bars.guesses.get(bar)
      : [this.bars.start[bar], this.bars.length[bar]];
    return [start, start + length];
  }

  /** The left edge and width in pixels. A doubtful bar is never too thin to see. */
  boxOf(bar) {
    const [left, right] = this.extentOf(bar).map((time) => this.clampedX(time));
    return [left, Math.max(right - left, this.bars.flags[bar] & ANY_DOUBT ? 5 : 1)];
  }

  barAt(x, y) {
    const lane = this.bars.lanes[Math.floor((y - this.laneTop(0)) / LANE)];
    if (!lane || x < this.gutter || y < AXIS) return -1;
    const [first, end] = this.showsGuess
      ? [lane.first, lane.end]
      : this.bars.between(lane, this.timeAt(x - 6), this.timeAt(x + 3));
    let [best, bestScore] = [-1, Number.NEGATIVE_INFINITY];
    for (let bar = first; bar < end; bar++) {
      const [left, width] = this.boxOf(bar);
      const distance = Math.max(left - x, x - left - width, 0);
      const score = (this.bars.flags[bar] & ANY_DOUBT ? 1 : 0) - distance - 1 / (this.bars.length[bar] + 2);
      if (distance <= 3 && score > bestScore) [best, bestScore] = [bar, score];
    }
    return best;
  }

  frame(from, to, margin = 0) {
    const widest = Math.max(this.bars.span * 1.5, 2 * NARROWEST_SPAN);
    const span = Math.min(Math.max((to - from) * (1 + 2 * margin), NARROWEST_SPAN), widest);
    const middle = Math.min(Math.max((from + to) / 2, 0), this.bars.span);
    [this.from, this.to] = [middle - span / 2, middle + span / 2];
    this.draw();
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    const allowed = Math.max(factor, NARROWEST_SPAN / (this.to - this.from));
    this.frame(around - (around - this.from) * allowed, around + (this.to - around) * allowed);
  }

  pan(share) {
    const step = (this.to - this.from) * share;
    this.frame(this.from + step, this.to + step);
  }

  select(bar) {
    this.selected = bar;
    this.partners = bar < 0 ? [] : this.bars.partnersOf(bar);
    this.section.querySelector(".selection").replaceChildren(...(bar < 0 ? [] : fullDetails(this, bar)));
    this.draw();
  }

  /** Select a bar and bring it into view; if `closely`, with its stages filling much of the view. */
  reveal(bar, closely = true) {
    const top = this.laneTop(this.bars.laneOf(bar));
    if (top < AXIS || top > this.height - LANE - FOOT) this.viewport.scrollTop += top - this.height / 2;
    const [start, end] = this.extentOf(bar);
    const stages = this.bars
      .stampsOf(bar)
      .map(({ time }) => time)
      .filter((time) => time >= 0 && time <= this.bars.span);
    const [from, to] = [Math.min(start, ...stages), Math.max(end, ...stages)];
    // Behind a deep backlog, fitting the whole wait would shrink the bar itself to nothing.
    const first = Math.max(from, start - 100 * Math.max(end - start, 1e5));
    if (closely) this.frame(first - 500, to + 500, 0.4);
    else if (end < this.from || start > this.to) this.pan((start - this.from) / (this.to - this.from) - 0.5);
    this.select(bar);
  }

  /** Move the selection along its lane, or to the nearest bar in another. */
  move(along, across) {
    const { bars, selected } = this;
    const current = selected < 0 ? bars.lanes.length - 1 : bars.laneOf(selected);
    const lane = bars.lanes[Math.min(Math.max(current + across, 0), bars.lanes.length - 1)];
    const moment = selected < 0 ? this.from : bars.start[selected];
    const bar = selected < 0 || across ? lowerBound(bars.start, moment, lane.first, lane.end) : selected + along;
    this.reveal(Math.min(Math.max(bar, lane.first), lane.end - 1), false);
  }

  mark(matches, label) {
    this.matches = matches ?? [];
    this.marked = matches && new Uint8Array(this.bars.count);
    for (const bar of this.matches) this.marked[bar] = 1;
    this.label = label;
    this.section.querySelector(".matches").value = matches ? `${matches.length.toLocaleString("en")} ${label}` : "";
    this.draw();
  }

  markWhere(holds, label) {
    const matches = [];
    for (let bar = 0; bar < this.bars.count; bar++) if (holds(bar)) matches.push(bar);
    this.mark(matches, label);
  }

  search(text) {
    if (!text) return this.mark(null);
    const wanted = text.toLowerCase();
    const { names, shortNames, name } = this.bars;
    const hits = names.map((full, code) => `${full} ${shortNames[code]}`.toLowerCase().includes(wanted));
    return this.markWhere((bar) => hits[name[bar]], "found");
  }

  step(direction) {
    const { matches } = this;
    if (!matches.length) return;
    const next = lowerBound(matches, this.selected + (direction > 0 ? 1 : 0)) - (direction > 0 ? 0 : 1);
    const position = (next + matches.length) % matches.length;
    this.reveal(matches[position]);
    const tally = `${(position + 1).toLocaleString("en")} of ${matches.length.toLocaleString("en")}`;
    this.section.querySelector(".matches").value = `${tally} ${this.label}`;
  }

  nextUntrusted() {
    if (this.label !== "untrusted") this.markWhere((bar) => this.bars.flags[bar] & ANY_DOUBT, "untrusted");
    this.step(1);
  }

  async showFinding(number) {
    const finding = this.bars.findings[number];
    this.mark(await numbers(finding.bars), `in ${finding.rule}`);
    this.selected = -1;
    this.step(1);
    this.canvas.focus({ preventScroll: true });
  }
}
