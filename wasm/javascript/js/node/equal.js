// Deep equality, as in `assert.deepEqual` and `assert.deepStrictEqual`.
const { bytesOf } = require('./buffer');

/** @param {unknown} value */
const tagOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

/** @param {any} a @param {any} b @param {boolean} isStrict @param {unknown[][]} around @returns {boolean} */
function isDeepEqual(a, b, isStrict, around = []) {
  if (Object.is(a, b)) return true;
  const objects = [a, b].filter((value) => value !== null && typeof value === 'object').length;
  if (objects < 2) return !isStrict && objects === 0 && a == b;
  if (tagOf(a) !== tagOf(b) || (isStrict && Object.getPrototypeOf(a) !== Object.getPrototypeOf(b))) return false;
  if (around.some((pair) => pair[0] === a && pair[1] === b)) return true;
  const inside = [...around, [a, b]];
  const same = (x, y) => isDeepEqual(x, y, isStrict, inside);

  if (!isStrict && tagOf(a).startsWith('Float')) return a.length === b.length && a.every((x, index) => x === b[index]);
  if (ArrayBuffer.isView(a) || tagOf(a).endsWith('ArrayBuffer')) return bytesOf(a).equals(bytesOf(b));
  if (Array.isArray(a) && a.length !== b.length) return false;
  if (
    ['Date', 'Number', 'String', 'Boolean', 'BigInt', 'Symbol'].includes(tagOf(a)) &&
    !Object.is(a.valueOf(), b.valueOf())
  )
    return false;
  if (['RegExp', 'Error', 'URL'].includes(tagOf(a)) && `${a}` !== `${b}`) return false;
  if (a instanceof Map || a instanceof Set) {
    const unmatched = [...b];
    const take = (item) => {
      const index = unmatched.findIndex((other) => same(item, other));
      return index >= 0 && unmatched.splice(index, 1);
    };
    if (a.size !== b.size || ![...a].every(take)) return false;
  }
  const has = (value, key) => Object.prototype.propertyIsEnumerable.call(value, key);
  const keysOf = (value) => (isStrict ? Reflect.ownKeys(value).filter((key) => has(value, key)) : Object.keys(value));
  const keys = keysOf(a);
  return keys.length === keysOf(b).length && keys.every((key) => has(b, key) && same(a[key], b[key]));
}

module.exports = { isDeepEqual, tagOf };
