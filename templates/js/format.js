// Times as text.

const UNITS = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "us"],
  [1, "ns"],
];

function unitFor(nanoseconds) {
  return UNITS.find(([size]) => Math.abs(nanoseconds) >= size) ?? UNITS.at(-1);
}

export function roughTime(nanoseconds) {
  const [size, unit] = unitFor(nanoseconds);
  return `${Number((nanoseconds / size).toPrecision(4))} ${unit}`;
}

export function exactTime(nanoseconds) {
  return `${nanoseconds.toLocaleString("en")} ns`;
}

/** A moment on an axis that ends at `last`, with enough digits to tell ticks `step` apart. */
export function tickTime(moment, step, last) {
  const [size, unit] = unitFor(last);
  return `${(moment / size).toFixed(Math.max(0, Math.ceil(Math.log10(size / step))))} ${unit}`;
}
