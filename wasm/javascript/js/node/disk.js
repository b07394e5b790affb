// The files that JavaScript sees: the host's read-only view, under all that has been written.
// What is written lives in the engine's heap, so the reset after each input undoes it.
const host = require('./host');
const { coded } = require('./errors');
const path = require('./path').api;

/** @typedef {{kind: string, size: number, path: string, bytes?: Uint8Array}} Item A file, directory, link or device. */

const MAX_PATH_LENGTH = 4096;
const ERRORS = {
  ENOENT: [2, 'no such file or directory'],
  EBADF: [9, 'bad file descriptor'],
  EEXIST: [17, 'file already exists'],
  ENOTDIR: [20, 'not a directory'],
  EISDIR: [21, 'illegal operation on a directory'],
  EINVAL: [22, 'invalid argument'],
  ENAMETOOLONG: [36, 'name too long'],
  ENOTEMPTY: [39, 'directory not empty'],
  ELOOP: [40, 'too many symbolic links encountered'],
};

/** @param {string} code @param {string} syscall @param {string} [file] */
function failure(code, syscall, file) {
  const [number, text] = ERRORS[code];
  const mayBeHidden = code === 'ENOENT' && !file?.includes('node_modules/');
  const hint = mayBeHidden ? ' (outside its packages, a harness sees only the files that it names in a string)' : '';
  const message = `${code}: ${text}, ${syscall}${file === undefined ? '' : ` '${file}'`}${hint}`;
  return Object.assign(coded(Error, code, message), { errno: -number, syscall, path: file });
}

/** By real path. `null` marks what was removed. @type {Map<string, Item | null>} */
const written = new Map();
for (const name of ['/tmp', '/dev']) written.set(name, { kind: 'directory', size: 0, path: name });
for (const name of ['null', 'zero', 'random', 'urandom', 'stdin', 'stdout', 'stderr'])
  written.set(`/dev/${name}`, { kind: 'device', size: 0, path: `/dev/${name}` });

/** Follows the links in as much of the path as the host has. @param {string} whole */
function realPathOfNew(whole) {
  const names = whole.split('/').slice(1);
  let real = '/';
  for (; names.length > 1; names.shift()) {
    const found = host.find(`${real}/${names[0]}`, true);
    if (typeof found === 'string') break;
    real = found.path;
  }
  return path.join(real, ...names);
}

/** Gives the real path, and what is there or else an error's code. @param {string} file @returns {[string, Item | string]} */
function locate(file, followsLink = true) {
  if (file.length >= MAX_PATH_LENGTH) return [file, 'ENAMETOOLONG'];
  const whole = path.resolve(file);
  const found = file === '' ? 'ENOENT' : host.find(whole, followsLink);
  const real = typeof found === 'string' ? realPathOfNew(whole) : found.path;
  return [real, written.has(real) && file !== '' ? (written.get(real) ?? 'ENOENT') : found];
}

/** @param {string} file @param {string} syscall */
function get(file, syscall, followsLink = true) {
  const item = locate(file, followsLink)[1];
  if (typeof item === 'string') throw failure(item, syscall, file);
  return item;
}

/** Makes an empty file or directory in the place of any other. @param {string} file @param {string} kind @param {string} syscall */
function create(file, kind, syscall) {
  const [real, old] = locate(file);
  const parent = old === 'ENAMETOOLONG' ? old : locate(path.dirname(real))[1];
  if (typeof parent === 'string' || parent.kind !== 'directory')
    throw failure(typeof parent === 'string' ? parent : 'ENOTDIR', syscall, file);
  /** @type {Item} */
  const item = { kind, size: 0, path: real, bytes: new Uint8Array(0) };
  written.set(real, item);
  return item;
}

/** @param {Item} item */
const remove = (item) => void written.set(item.path, null);

/** Not a copy. @param {Item} item */
const contents = (item) =>
  (item.bytes ??= new Uint8Array(item.kind === 'file' ? host.read(item.path) : new ArrayBuffer(0))).subarray(
    0,
    item.size,
  );

/** Gives the new contents, to be written to. @param {Item} item @param {number} size */
function resize(item, size) {
  const old = contents(item);
  if (!written.has(item.path)) written.set(item.path, item);
  if (size > old.buffer.byteLength) (item.bytes = new Uint8Array(Math.max(size, 2 * old.length))).set(old);
  old.fill(0, size);
  item.size = size;
  return contents(item);
}

/** @param {Item} folder */
function list(folder) {
  const own = [...written.keys()]
    .filter((file) => path.dirname(file) === folder.path)
    .map((file) => path.basename(file));
  return [...new Set([...host.list(folder.path), ...own])]
    .filter((name) => written.get(path.join(folder.path, name)) !== null)
    .sort();
}

module.exports = { failure, locate, get, create, remove, contents, resize, list };
