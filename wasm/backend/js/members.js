// Lists what can be called or awaited in a package. `inspect` puts this at the end of its trial harness.
/* exported listMembers */

/**
 * @typedef {object} Member
 * @property {string} path What follows the root in an expression for it, such as `.default.parse`.
 * @property {string} name
 * @property {'function' | 'class' | 'promise'} kind
 * @property {number} arity
 */

/**
 * @param {unknown} root
 * @param {number} depth How many properties deep to look.
 * @returns {string} The members as JSON, the nearest first.
 */
function listMembers(root, depth) {
  const mostMembers = 2000;
  // Emscripten's helpers take addresses, and so would give false crashes.
  const internal = /^(_|HEAP|dynCall|stack[A-Z]|wasm[A-Z]|UTF\d|stringTo|asm$|FS_|[A-Z]*FS$|c(call|wrap)$|[gs]etValue$)/;
  const builtIn = ['constructor', 'prototype', 'caller', 'callee', 'arguments'];
  /** @type {Member[]} */
  const members = [];
  const seen = new Set();
  /** @type {{ value: any, path: string, name: string, level: number }[]} */
  const waiting = [{ value: root, path: '', name: '', level: 0 }];
  for (const { value, path, name, level } of waiting) {
    if (Object(value) !== value || seen.has(value) || Array.isArray(value) || ArrayBuffer.isView(value)) continue;
    if (members.length === mostMembers) break;
    seen.add(value);
    if (value instanceof Promise) {
      members.push({ path, name, kind: 'promise', arity: 0 });
      continue;
    }
    if (typeof value === 'function') {
      if (value.prototype instanceof Error) continue;
      const hasMethods = Object.getOwnPropertyNames(value.prototype ?? {}).length > 1;
      const isClass = hasMethods || /^class\b/.test(Function.prototype.toString.call(value));
      members.push({ path, name: name || value.name, kind: isClass ? 'class' : 'function', arity: value.length });
    }
    const keys = [];
    for (let owner = value; level < depth && owner; owner = Object.getPrototypeOf(owner)) {
      if (owner !== Object.prototype && owner !== Function.prototype) keys.push(...Object.getOwnPropertyNames(owner));
    }
    for (const key of keys.filter((key) => /^[a-z$][\w$]*$/i.test(key))) {
      if (internal.test(key) || builtIn.includes(key)) continue;
      // Node may not see the named exports of CommonJS, but it always has them under `default`.
      const main = path === '' && key !== 'default' ? read(value, 'default') : value;
      if (main !== value && read(main, key) === read(value, key)) continue;
      const next = key === 'default' ? level : level + 1;
      waiting.push({ value: read(value, key), path: `${path}.${key}`, name: key, level: next });
    }
  }
  return JSON.stringify(members);

  /**
   * @param {any} owner
   * @param {string} key
   */
  function read(owner, key) {
    try {
      return owner[key];
    } catch {
      return undefined;
    }
  }
}
