const { isDeepEqual, tagOf } = require('./equal');
const { wrongType, withLacking } = require('./errors');
const { inspect, format } = require('./inspect');
const { TextEncoder, TextDecoder } = require('./text');

const CUSTOM = Symbol.for('nodejs.util.promisify.custom');

/** @param {any} original A function whose last argument is a callback. */
function promisify(original) {
  if (typeof original !== 'function') throw wrongType('original', 'of type function', original);
  if (original === globalThis.setTimeout || original === globalThis['setImmediate']) {
    return require('./timers').promises[original === globalThis.setTimeout ? 'setTimeout' : 'setImmediate'];
  }
  return (
    original[CUSTOM] ??
    /** @this {unknown} */ function (...values) {
      return new Promise((resolve, reject) =>
        original.call(this, ...values, (error, value) => (error ? reject(error) : resolve(value))),
      );
    }
  );
}
promisify.custom = CUSTOM;

/** @type {Record<string, (value: any) => boolean>} */
const types = {
  isAnyArrayBuffer: (value) => tagOf(value).endsWith('ArrayBuffer'),
  isArrayBufferView: ArrayBuffer.isView,
  isTypedArray: (value) => ArrayBuffer.isView(value) && !(value instanceof DataView),
  isNativeError: (value) => tagOf(value) === 'Error',
  isGeneratorObject: (value) => tagOf(value) === 'Generator',
  isArgumentsObject: (value) => tagOf(value) === 'Arguments',
  isModuleNamespaceObject: (value) => tagOf(value) === 'Module',
  isBoxedPrimitive: (value) => BOXES.some((tag) => types[`is${tag}Object`](value)),
};
const BOXES = ['Number', 'String', 'Boolean', 'BigInt', 'Symbol'];
const TAGS = `ArrayBuffer SharedArrayBuffer DataView Date RegExp Map Set WeakMap WeakSet Promise AsyncFunction GeneratorFunction
  Int8Array Uint8Array Uint8ClampedArray Int16Array Uint16Array Int32Array Uint32Array Float32Array Float64Array BigInt64Array BigUint64Array`;
for (const tag of TAGS.split(/\s+/)) types[`is${tag}`] = (value) => tagOf(value) === tag;
for (const tag of BOXES) types[`is${tag}Object`] = (value) => typeof value === 'object' && tagOf(value) === tag;

const api = {
  inspect,
  format,
  promisify,
  TextEncoder,
  TextDecoder,
  types: withLacking(types, 'util.types', 'isProxy isExternal isMapIterator isSetIterator isKeyObject isCryptoKey'),
  formatWithOptions: (_, ...values) => format(...values),
  isDeepStrictEqual: (a, b) => isDeepEqual(a, b, true),
  isArray: Array.isArray,
  deprecate: (original) => original,
  debuglog: () => Object.assign(() => {}, { enabled: false }),
  toUSVString: (text) => `${text}`.toWellFormed(),
  _extend: Object.assign,
  inherits(child, parent) {
    child.super_ = parent;
    Object.setPrototypeOf(child.prototype, parent.prototype);
  },
  callbackify: (original) =>
    /** @this {unknown} */ function (...values) {
      const callback = values.pop();
      original.apply(this, values).then((value) => callback(null, value), callback);
    },
};

module.exports = withLacking(
  api,
  'util',
  `parseArgs styleText stripVTControlCharacters getSystemErrorName getSystemErrorMap MIMEType aborted log
  isBoolean isBuffer isDate isError isFunction isNull isNullOrUndefined isNumber isObject isPrimitive isRegExp isString isSymbol isUndefined`,
);
