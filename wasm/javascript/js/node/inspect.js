// Values as text. This follows Node for what fits on a line, and never breaks lines.
const { Buffer } = require('./buffer');

const CUSTOM = Symbol.for('nodejs.util.inspect.custom');
const MAX_ITEMS = 100;

/** @param {string} text */
function quote(text) {
  const mark = ["'", '"', '`'].find((sign) => !text.includes(sign)) ?? "'";
  return mark + JSON.stringify(text).slice(1, -1).replaceAll('\\"', '"').replaceAll(mark, `\\${mark}`) + mark;
}

/** @param {any} value @param {number} depth @param {unknown[]} around @returns {string} */
function show(value, depth, around) {
  if (typeof value === 'string') return quote(value);
  if (typeof value === 'bigint') return `${value}n`;
  if (typeof value === 'function') {
    return /^class\b/.test(Function.prototype.toString.call(value))
      ? `[class ${value.name || '(anonymous)'}]`
      : `[Function${value.name ? `: ${value.name}` : ' (anonymous)'}]`;
  }
  if (value === null || typeof value !== 'object') return Object.is(value, -0) ? '-0' : String(value);
  if (around.includes(value)) return '[Circular]';
  const inner = (item) => show(item, depth - 1, [...around, value]);
  const custom =
    typeof value[CUSTOM] === 'function' ? value[CUSTOM](depth, { depth, stylize: (text) => text }, inspect) : value;
  if (custom !== value) return typeof custom === 'string' ? custom : inner(custom);
  if (value instanceof Error) return `${value}\n${value.stack ?? ''}`.trimEnd();
  if (value instanceof Date) return value.toJSON() ?? 'Invalid Date';
  if (value instanceof RegExp) return `${value}`;
  if (Buffer.isBuffer(value)) {
    const more = value.length > 50 ? ` ... ${value.length - 50} more bytes` : '';
    return `<Buffer ${value.toString('hex', 0, 50).replace(/..\B/g, '$& ')}${more}>`;
  }

  const name = Object.getPrototypeOf(value) ? (value.constructor?.name ?? 'Object') : 'Object: null prototype';
  const isList = Array.isArray(value) || (ArrayBuffer.isView(value) && !(value instanceof DataView));
  const isCollection = isList || value instanceof Map || value instanceof Set;
  const size = isCollection ? (value['length'] ?? value['size']) : 0;
  if (depth < 0 && (size > 0 || Object.keys(value).length > 0)) return `[${name}]`;
  const items = isCollection ? value[Symbol.iterator]().take(MAX_ITEMS).toArray() : [];
  const parts = items.map((item) => (value instanceof Map ? item.map(inner).join(' => ') : inner(item)));
  if (size > MAX_ITEMS) parts.push(`... ${size - MAX_ITEMS} more items`);
  for (const key of isList ? [] : Reflect.ownKeys(value)) {
    const property = Object.getOwnPropertyDescriptor(value, key);
    const label = typeof key === 'symbol' ? `[${key.toString()}]` : /^[a-z_]\w*$/i.test(key) ? key : quote(key);
    if (property?.enumerable) parts.push(`${label}: ${property.get ? '[Getter]' : inner(property.value)}`);
  }
  const title =
    name === 'Object' || name === 'Array'
      ? ''
      : isCollection
        ? `${name}(${size}) `
        : name.includes(':')
          ? `[${name}] `
          : `${name} `;
  const body = parts.length > 0 ? ` ${parts.join(', ')} ` : '';
  return isList ? `${title}[${body}]` : `${title}{${body}}`;
}

/** @param {unknown} value @param {{depth?: number | null}} [options] */
function inspect(value, options) {
  return show(value, options?.depth === null ? Infinity : (options?.depth ?? 2), []);
}
inspect.custom = CUSTOM;
inspect.defaultOptions = {};

/** @param {any} value */
const plain = (value) => (typeof value === 'string' ? value : inspect(value));
/** @param {(value: any) => number} convert */
const numeric = (convert) => (value) => inspect(typeof value === 'bigint' ? value : convert(value));
const CONVERSIONS = {
  s: (value) =>
    typeof value === 'object' &&
    value &&
    ![undefined, Object.prototype.toString, Array.prototype.toString].includes(value.toString)
      ? String(value)
      : plain(value),
  d: numeric(Number),
  i: numeric(parseInt),
  f: numeric(parseFloat),
  j: JSON.stringify,
  o: inspect,
  O: inspect,
  c: () => '',
};

/** @param {any[]} values */
function format(...values) {
  if (values.length < 2 || typeof values[0] !== 'string') return values.map(plain).join(' ');
  const fill = (whole, letter) =>
    letter === '%' ? '%' : values.length > 0 ? CONVERSIONS[letter](values.shift()) : whole;
  return [values.shift().replace(/%([sdifjoOc%])/g, fill), ...values.map(plain)].join(' ');
}

module.exports = { inspect, format };
