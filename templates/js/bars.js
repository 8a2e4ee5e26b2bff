// The events of a timeline, in typed arrays by lane and then by start. Times count from the origin.

import { exactly, numbers } from "./columns.js";

export const TRANSFER = 1;
export const SPOILED = { duration: 2, position: 4, wait: 8 };
export const UNTRUSTED = SPOILED.duration | SPOILED.position;
export const ANY_DOUBT = UNTRUSTED | SPOILED.wait;
const REASON_SHIFT = 4;

/** The first index from `low` to `high` whose value is at least `wanted`. */
export function lowerBound(values, wanted, low = 0, high = values.length) {
  let [first, last] = [low, high];
  while (first < last) {
    const middle = (first + last) >>> 1;
    if (values[middle] < wanted) first = middle + 1;
    else last = middle;
  }
  return first;
}

class Bars {
  constructor(data, columns) {
    Object.assign(this, data, columns);
    this.count = this.start.length;
    // The furthest end so far in each lane, which finds the first visible bar by bisection.
    this.reach = new Float64Array(this.count);
    let first = 0;
    for (const lane of this.lanes) {
      [lane.first, lane.end] = [first, first + lane.count];
      for (let i = first, reach = 0; i < lane.end; i++) {
        reach = Math.max(reach, this.start[i] + this.length[i]);
        this.reach[i] = reach;
      }
      first = lane.end;
    }
    this.laneEnds = this.lanes.map((lane) => lane.end);
  }

  laneOf(bar) {
    return lowerBound(this.laneEnds, bar + 1);
  }

  /** The range of a lane's bars that can touch the given times. */
  between(lane, from, to) {
    return [lowerBound(this.reach, from, lane.first, lane.end), lowerBound(this.start, to + 1, lane.first, lane.end)];
  }

  reasonOf(bar) {
    return (this.flags[bar] >> REASON_SHIFT) - 1;
  }

  /** The call that launched a command, or the commands that a call launched. */
  partnersOf(bar) {
    if (this.launcher[bar]) return [this.launcher[bar] - 1];
    const found = [];
    for (
      let i = this.launcher.indexOf(bar + 1);
      i >= 0 && found.length < 200;
      i = this.launcher.indexOf(bar + 1, i + 1)
    ) {
      found.push(i);
    }
    return found;
  }

  /** The stamps as the export has them, as BigInts, each with its distance from the origin. */
  stampsOf(bar) {
    const [start, end] = [this.start[bar], this.start[bar] + this.length[bar]];
    const isCommand = this.lanes[this.laneOf(bar)].kind === "command";
    const stages = [
      ["QUEUED", start, isCommand ? this.queuedShift(bar) : null],
      ["SUBMIT", start, isCommand ? this.submitShift(bar) : null],
      ["START", start, this.startShift(bar)],
      ["END", end, this.endShift(bar)],
    ];
    return stages
      .filter(([, , shift]) => shift !== null)
      .map(([stage, drawn, shift]) => ({
        stage,
        raw: BigInt.asIntN(64, BigInt(this.origin) + BigInt(drawn) + shift),
        time: drawn + Number(shift),
      }));
  }
}

async function loadEstimates(estimates) {
  const guesses = new Map();
  for (const estimate of estimates) {
    const [bars, start, length] = await Promise.all([estimate.bars, estimate.start, estimate.length].map(numbers));
    for (let i = 0; i < bars.length; i++) guesses.set(bars[i], [start[i], length[i]]);
  }
  return guesses;
}

export async function loadBars({ columns, estimates, ...data }) {
  const names = [...new Set([...Object.keys(columns), "queuedShift", "submitShift"])];
  const loaded = await Promise.all(names.map((name) => (name.endsWith("Shift") ? exactly : numbers)(columns[name])));
  const byName = Object.fromEntries(names.map((name, index) => [name, loaded[index]]));
  return new Bars(data, { ...byName, guesses: await loadEstimates(estimates) });
}
