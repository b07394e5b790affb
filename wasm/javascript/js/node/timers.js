const { withLacking } = require('./errors');

const { setTimeout, clearTimeout, setInterval, clearInterval, setImmediate, clearImmediate } = /** @type {any} */ (
  globalThis
);

const promises = {
  setTimeout: (delay, value) => new Promise((resolve) => setTimeout(resolve, delay, value)),
  setImmediate: (value = undefined) => new Promise((resolve) => setImmediate(resolve, value)),
};
withLacking(promises, 'timers.promises', 'setInterval');

module.exports = { setTimeout, clearTimeout, setInterval, clearInterval, setImmediate, clearImmediate, promises };
