// Errors with Node's codes, and the stand-ins for what we lack.
const host = require('./host');

/** @param {new (message: string) => Error} Type @param {string} code @param {string} message */
const coded = (Type, code, message) => Object.assign(new Type(message), { code });

/** @param {string} name @param {string} expected @param {unknown} value */
function wrongType(name, expected, value) {
  const received = value == null ? value : `type ${typeof value}`;
  return coded(TypeError, 'ERR_INVALID_ARG_TYPE', `The "${name}" argument must be ${expected}. Received ${received}`);
}

/** @param {string} name @param {string} range @param {unknown} value */
function outOfRange(name, range, value) {
  const message = `The value of "${name}" is out of range. It must be ${range}. Received ${value}`;
  return coded(RangeError, 'ERR_OUT_OF_RANGE', message);
}

/**
 * A function that can be looked at, stored and extended, but ends the run with an error when called.
 * @param {string} name
 * @returns {any}
 */
function lacking(name) {
  return function () {
    host.lack(name);
  };
}

/**
 * Adds a stand-in for each of `names` that `object` does not have.
 * @template T
 * @param {T} object @param {string} owner @param {string} names With spaces between them.
 */
function withLacking(object, owner, names) {
  for (const name of names.trim().split(/\s+/)) /** @type {any} */ (object)[name] ??= lacking(`${owner}.${name}`);
  return object;
}

module.exports = { coded, wrongType, outOfRange, lacking, withLacking };
