// There is only one context, so code can run in this one and no other.
const host = require('./host');
const { withLacking } = require('./errors');

/** @param {string} code @param {any} [options] */
const runInThisContext = (code, options) =>
  host.evaluateScript(options?.filename ?? (typeof options === 'string' ? options : 'evalmachine'), code);

class Script {
  /** @param {string} code @param {any} [options] */
  constructor(code, options) {
    this.runInThisContext = () => runInThisContext(code, options);
  }
}
withLacking(Script.prototype, 'vm.Script', 'runInContext runInNewContext createCachedData');

const compileFunction = (code, parameters = [], options) =>
  runInThisContext(`(function (${parameters}) {${code}\n})`, options);

module.exports = withLacking(
  { Script, runInThisContext, compileFunction, isContext: () => false },
  'vm',
  'createContext runInContext runInNewContext',
);
