// What the scripts here share. Each exports `fuzz`, which gives a line for each of its cases.

/** Leaves out what engines word differently. */
function show(value) {
  return JSON.stringify(value, function (key, converted) {
    const own = this[key];
    if (own instanceof Error) return `${own.name} ${own.code ?? ''}`;
    if (ArrayBuffer.isView(own)) return `${own.constructor.name} ${Array.from(own)}`;
    if (own instanceof Map || own instanceof Set) return [...own];
    return own === undefined || typeof own === 'bigint' || typeof own === 'number' ? `${typeof own} ${own}` : converted;
  });
}

/** Each case is a function, or a function and then lists of values to try it with in every combination. */
export const check =
  (...cases) =>
  async () => {
    const lines = [];
    for (const [run, ...lists] of cases.map((item) => [item].flat())) {
      for (const values of lists.reduce(
        (rows, list) => rows.flatMap((row) => list.map((value) => [...row, value])),
        [[]],
      )) {
        const title = `${String(run).replace(/\s+/g, ' ').slice(0, 70)} ${show(values)}`;
        lines.push(`${title}: ${show(await (async () => run(...values))().catch((error) => ({ threw: error })))}`);
      }
    }
    return lines.join('\n');
  };
