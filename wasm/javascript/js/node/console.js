const host = require('./host');
const { lacking } = require('./errors');

let indent = '';
/** @type {Map<string, number>} */
const counts = new Map();

/** Both streams go to the run's one output. @param {any[]} values */
function log(...values) {
  const text =
    values.length === 1 && typeof values[0] === 'string' ? values[0] : require('./inspect').format(...values);
  host.print(new Uint8Array(host.encode('utf8', `${indent ? text.replace(/^/gm, indent) : text}\n`)));
}

/** @param {unknown[]} title */
function group(...title) {
  if (title.length > 0) log(...title);
  indent += '  ';
}

/** @type {any} */
const console = {
  log,
  info: log,
  debug: log,
  table: log,
  error: log,
  warn: log,
  group,
  groupCollapsed: group,
  groupEnd: () => void (indent = indent.slice(2)),
  dir: (value, options) => log(require('./inspect').inspect(value, options)),
  trace: (...values) => log('Trace:', ...values),
  assert: (holds, ...values) =>
    holds ? undefined : log(values.length > 0 ? 'Assertion failed:' : 'Assertion failed', ...values),
  count: (label = 'default') => log(`${label}: ${counts.set(label, (counts.get(label) ?? 0) + 1).get(label)}`),
  countReset: (label = 'default') => void counts.delete(label),
  Console: lacking('console.Console'),
};
// Our clock says nothing about how long anything took.
for (const name of ['time', 'timeEnd', 'timeLog', 'timeStamp', 'profile', 'profileEnd', 'clear'])
  console[name] = () => {};

module.exports = console;
