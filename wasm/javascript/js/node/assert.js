const { isDeepEqual } = require('./equal');
const { withLacking } = require('./errors');
const { inspect } = require('./inspect');

class AssertionError extends Error {
  /** @param {{message?: string, actual?: unknown, expected?: unknown, operator?: string}} options */
  constructor({ message, actual, expected, operator }) {
    super(message ?? `${inspect(actual)} ${operator} ${inspect(expected)}`);
    Object.assign(this, {
      name: 'AssertionError',
      code: 'ERR_ASSERTION',
      actual,
      expected,
      operator,
      generatedMessage: message === undefined,
    });
  }
}

/** @param {unknown} holds @param {any} message @param {string} operator @param {unknown} [actual] @param {unknown} [expected] */
function check(holds, message, operator, actual, expected) {
  if (!holds) throw message instanceof Error ? message : new AssertionError({ message, actual, expected, operator });
}

/** @param {any} error @param {any} expected A class, a test, a pattern, or the properties to have. */
function matches(error, expected) {
  if (expected === undefined || typeof expected === 'string') return true;
  if (expected instanceof RegExp) return expected.test(String(error));
  if (typeof expected === 'function') {
    if (expected.prototype && error instanceof expected) return true;
    return expected !== Error && !Object.prototype.isPrototypeOf.call(Error, expected) && expected(error) === true;
  }
  const keys = [...Object.keys(expected), ...(expected instanceof Error ? ['name', 'message'] : [])];
  return keys.every((key) =>
    expected[key] instanceof RegExp && typeof error?.[key] === 'string'
      ? expected[key].test(error[key])
      : isDeepEqual(error?.[key], expected[key], true),
  );
}

/** Each gives a list of the one error that `action` ends in, or an empty one. */
const errorsOf = (action) => {
  try {
    action();
    return [];
  } catch (error) {
    return [error];
  }
};
const rejectionsOf = (action) =>
  (typeof action === 'function' ? action() : action).then(
    () => [],
    (error) => [error],
  );

/** @param {unknown[]} errors @param {string} operator @param {any} expected @param {any} message */
function checkThrown(errors, operator, expected, message) {
  message ??= typeof expected === 'string' ? expected : undefined;
  check(errors.length > 0, message ?? 'Missing expected exception.', operator);
  check(matches(errors[0], expected), message, operator, errors[0], expected);
}

/** @param {any[]} errors @param {string} operator @param {any} expected @param {any} message */
function checkNotThrown(errors, operator, expected, message) {
  if (errors.length > 0 && !matches(errors[0], expected)) throw errors[0];
  check(errors.length === 0, message ?? `Got unwanted exception: ${errors[0]?.message}`, operator, errors[0]);
}

/** @param {boolean} isStrict @returns {any} */
function create(isStrict) {
  const ok = (value, message) => check(value, message, '==', value, true);
  const comparisons = {
    equal: (a, b) => (isStrict ? Object.is(a, b) : a == b || Object.is(a, b)),
    strictEqual: Object.is,
    deepEqual: (a, b) => isDeepEqual(a, b, isStrict),
    deepStrictEqual: (a, b) => isDeepEqual(a, b, true),
    match: (text, pattern) => pattern.test(text),
  };
  for (const [name, holds] of Object.entries(comparisons)) {
    const opposite = name === 'match' ? 'doesNotMatch' : `not${name[0].toUpperCase()}${name.slice(1)}`;
    ok[name] = (actual, expected, message) => check(holds(actual, expected), message, name, actual, expected);
    ok[opposite] = (actual, expected, message) => check(!holds(actual, expected), message, opposite, actual, expected);
  }
  return Object.assign(withLacking(ok, 'assert', 'CallTracker partialDeepStrictEqual'), {
    ok,
    AssertionError,
    fail: (message = 'Failed') => check(false, message, 'fail'),
    ifError: (value) =>
      check(
        value == null,
        `ifError got unwanted exception: ${value?.message ?? inspect(value)}`,
        'ifError',
        value,
        null,
      ),
    throws: (action, expected, message) => checkThrown(errorsOf(action), 'throws', expected, message),
    rejects: async (action, expected, message) => checkThrown(await rejectionsOf(action), 'rejects', expected, message),
    doesNotThrow: (action, expected, message) => checkNotThrown(errorsOf(action), 'doesNotThrow', expected, message),
    doesNotReject: async (action, expected, message) =>
      checkNotThrown(await rejectionsOf(action), 'doesNotReject', expected, message),
  });
}

const [assert, strict] = [create(false), create(true)];
assert.strict = strict.strict = strict;

module.exports = assert;
