const host = require('./host');
const { wrongType, withLacking } = require('./errors');

/** @param {unknown} path */
function checked(path) {
  if (typeof path !== 'string') throw wrongType('path', 'of type string', path);
  return path;
}

/** @param {string} path */
const isAbsolute = (path) => checked(path).startsWith('/');

/** @param {string} path */
function namesIn(path) {
  /** @type {string[]} */
  const names = [];
  for (const name of path.split('/')) {
    if (name === '..' && (isAbsolute(path) || (names.at(-1) ?? '..') !== '..')) names.pop();
    else if (name && name !== '.') names.push(name);
  }
  return names;
}

/** @param {string} path */
function normalize(path) {
  const root = isAbsolute(path) ? '/' : '';
  const result = root + namesIn(path).join('/') || '.';
  return result !== '/' && path.endsWith('/') ? `${result}/` : result;
}

/** @param {string[]} paths */
const join = (...paths) => normalize(paths.filter(checked).join('/'));

const state = { directory: host.directory };

/** @param {string[]} paths */
function resolve(...paths) {
  const whole = paths.reduce((base, path) => (isAbsolute(path) ? path : `${base}/${path}`), state.directory);
  return `/${namesIn(whole).join('/')}`;
}

/** @param {string} from @param {string} to */
function relative(from, to) {
  const [up, down] = [from, to].map((path) => namesIn(resolve(path)));
  let shared = 0;
  while (shared < up.length && up[shared] === down[shared]) shared++;
  return [...up.slice(shared).fill('..'), ...down.slice(shared)].join('/');
}

/** @param {string} path */
function parse(path) {
  const root = isAbsolute(path) ? '/' : '';
  const trimmed = path.replace(/\/+$/, '');
  const slash = trimmed.lastIndexOf('/');
  const base = trimmed.slice(slash + 1);
  const dot = base.lastIndexOf('.');
  const ext = dot > 0 && base !== '..' ? base.slice(dot) : '';
  return {
    root,
    dir: slash > 0 ? trimmed.slice(0, slash) : root,
    base,
    ext,
    name: base.slice(0, base.length - ext.length),
  };
}

/** @type {any} */
const api = {
  sep: '/',
  delimiter: ':',
  isAbsolute,
  normalize,
  join,
  resolve,
  relative,
  parse,
  dirname: (path) => parse(path).dir || '.',
  extname: (path) => parse(path).ext,
  toNamespacedPath: (path) => path,
  basename(path, suffix = '') {
    const { base } = parse(path);
    return base.endsWith(suffix) && (base !== suffix || path === suffix)
      ? base.slice(0, base.length - suffix.length)
      : base;
  },
  format({ root = '', dir = '', base = '', name = '', ext = '' }) {
    const folder = dir || root;
    return (folder === root ? folder : `${folder}/`) + (base || name + (ext && !ext.startsWith('.') ? '.' : '') + ext);
  },
};
api.win32 = withLacking({ sep: '\\', delimiter: ';' }, 'path.win32', Object.keys(api).join(' '));
api.posix = api;

module.exports = { api, state };
