// The events of a timeline, in typed arrays by lane and then by start. Times count from the origin.

import { exactly, numbers } from "./columns.js";

export const TRANSFER = 1;
export const SPOILED = { duration: 2, position: 4, wait: 8 };
export const UNTRUSTED = SPOILED.duration | SPOILED.position;
export const ANY_DOUBT = UNTRUSTED | SPOILED.wait;
const REASON_SHIFT = 4;
const ZERO = 1n - 2n ** 63n;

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
    this.count = this.gap.length;
    this.start = this.gap;
    for (let i = 1; i < this.count; i++) this.start[i] += this.start[i - 1] + this.length[i - 1];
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
    const origin = BigInt(this.origin);
    const drawn = origin + BigInt(this.start[bar]);
    const restore = (from, shift) => (shift === null ? null : shift === ZERO ? 0n : BigInt.asIntN(64, from + shift));
    const isCommand = this.lanes[this.laneOf(bar)].kind === "command";
    const submit = isCommand ? restore(drawn, this.submitShift(bar)) : null;
    const stamps = {
      QUEUED: isCommand ? restore(submit ?? drawn, this.queuedShift(bar)) : null,
      SUBMIT: submit,
      START: restore(drawn, this.startShift(bar)),
      END: restore(drawn + BigInt(this.length[bar]), this.endShift(bar)),
    };
    return Object.entries(stamps)
      .filter(([, raw]) => raw !== null)
      .map(([stage, raw]) => ({ stage, raw, time: Number(raw - origin) }));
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
