// Reads the integer columns that analyzer/report/packing.py writes.

const ABSENT = -(2n ** 63n);

function fromBase64(text) {
  if (Uint8Array.fromBase64) return Uint8Array.fromBase64(text);
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

async function planesOf(column) {
  if (column.width === 0) return new Uint8Array(0);
  const stream = new Response(fromBase64(column.data)).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** A column whose values stay below 2^52, as doubles. */
export async function numbers(column) {
  const { count, width, steps } = column;
  const planes = await planesOf(column);
  const values = new Float64Array(count);
  let sum = 0;
  for (let i = 0; i < count && width > 0; i++) {
    let high = 0;
    for (let plane = width - 1; plane > 0; plane--) high = high * 256 + planes[plane * count + i];
    const half = high * 128 + (planes[i] >> 1);
    sum = (steps ? sum : 0) + (planes[i] & 1 ? -half - 1 : half);
    values[i] = sum;
  }
  return values;
}

/** A column of any 64-bit values, as a function from an index to a BigInt, or null where there is none. */
export async function exactly(column) {
  if (!column) return () => null;
  const planes = await planesOf(column);
  return (index) => {
    let coded = 0n;
    for (let plane = column.width - 1; plane >= 0; plane--) {
      coded = (coded << 8n) | BigInt(planes[plane * column.count + index]);
    }
    const value = (coded >> 1n) ^ -(coded & 1n);
    return value === ABSENT ? null : value;
  };
}
