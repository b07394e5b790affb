// `node:wasi`, on the WASI that bare modules get.
//
// That one has a tree of files of its own. A file under a preopened folder is copied into it when
// the module names the file, and is copied back when the module closes it or exits.
const host = require('./host');
const { bytesOf } = require('./buffer');
const { coded } = require('./errors');
const fs = require('./fs');
const path = require('./path').api;

const EXIT = Symbol('exit');
const RIGHT_TO_WRITE = 64n;
/** Which of its arguments is the address of the path. Its length comes next. */
const PATH_ARGUMENT = {
  path_open: 2,
  path_filestat_get: 2,
  path_create_directory: 1,
  path_unlink_file: 1,
  path_remove_directory: 1,
  path_rename: 1,
};

class WASI {
  #id;
  #options;
  /** @type {any} */
  #memory;
  #status = 0;
  /** The module's path of each descriptor. */
  #paths = new Map([
    [3, '/'],
    [4, '/'],
  ]);
  /** The descriptors that are open for writing. @type {Set<number>} */
  #writers = new Set();
  /** @type {Set<string>} */
  #copied = new Set();

  /** @param {any} options */
  constructor(options = {}) {
    this.#options = options;
    const variables = Object.entries(options.env ?? {}).map(([name, value]) => `${name}=${value}`);
    this.#id = host.wasiCreate(
      options.args ?? [],
      variables,
      options.stdin ? fs.readFileSync(options.stdin) : new Uint8Array(0),
    );
    this.wasiImport = Object.fromEntries(
      host.wasiFunctions().map((name) => [name, (...values) => this.#call(name, values)]),
    );
  }

  getImportObject() {
    return { [this.#options.version === 'unstable' ? 'wasi_unstable' : 'wasi_snapshot_preview1']: this.wasiImport };
  }

  /** @param {any} instance */
  initialize(instance) {
    this.#bind(instance);
    instance.exports._initialize?.();
  }

  /** @param {any} instance */
  start(instance) {
    this.#bind(instance);
    try {
      instance.exports._start();
    } catch (thrown) {
      if (thrown !== EXIT) throw thrown;
    }
    for (const fd of this.#writers) this.#copyOut(fd);
    return this.#status;
  }

  /** @param {any} instance */
  #bind(instance) {
    if (this.#memory) throw coded(Error, 'ERR_WASI_ALREADY_STARTED', 'WASI instance has already started');
    this.#memory = instance.exports.memory;
  }

  /** @param {string} name @param {any[]} values */
  #call(name, values) {
    const [fd] = values;
    if (name === 'proc_exit') {
      if (this.#options.returnOnExit === false) host.exit(fd);
      this.#status = fd;
      throw EXIT;
    }
    if (!this.#memory) throw coded(Error, 'ERR_WASI_NOT_STARTED', 'wasi.start() has not been called');
    const { buffer } = this.#memory;
    const at = PATH_ARGUMENT[name];
    const textAt = (index) =>
      bytesOf(buffer)
        .subarray(values[index] >>> 0)
        .toString('utf8', 0, values[index + 1] >>> 0);
    const own = at && this.#paths.has(fd) && path.join(this.#paths.get(fd), textAt(at));
    if (own) this.#copyIn(own, name === 'path_open');
    if (name === 'fd_close') this.#copyOut(fd);
    const errno = host.wasiCall(this.#id, name, this.#options.version === 'unstable', buffer, ...values);
    if (own && errno === 0 && name === 'path_open') {
      const opened = bytesOf(buffer).readUInt32LE(values[8] >>> 0);
      this.#paths.set(opened, own);
      if (values[5] & RIGHT_TO_WRITE) this.#writers.add(opened);
    }
    const redirected = name === 'fd_write' && errno === 0 && { 1: this.#options.stdout, 2: this.#options.stderr }[fd];
    for (let index = 0; redirected > 2 && index < values[2]; index++) {
      const [start, length] = [0, 4].map((offset) =>
        bytesOf(buffer).readUInt32LE((values[1] >>> 0) + 8 * index + offset),
      );
      fs.writeSync(redirected, bytesOf(buffer), start, length);
    }
    return errno;
  }

  /** The path that JavaScript has for one of the module's. @param {string} own */
  #outerPath(own) {
    const folders = Object.entries(this.#options.preopens ?? {}).map(([inner, outer]) => [
      path.relative(path.join('/', inner), own),
      outer,
    ]);
    const [rest, folder] =
      folders.filter(([below]) => !/^\.\.(\/|$)/.test(below)).sort(([a], [b]) => a.length - b.length)[0] ?? [];
    return folder && path.resolve(folder, rest);
  }

  /** @param {string} own @param {boolean} withChildren */
  #copyIn(own, withChildren) {
    if (own !== '/') this.#copyIn(path.dirname(own), false);
    const outer = this.#outerPath(own);
    if (!fs.existsSync(outer)) return;
    const isFolder = fs.statSync(outer).isDirectory();
    if (!this.#copied.has(own)) host.wasiPut(this.#id, own, isFolder ? undefined : fs.readFileSync(outer));
    this.#copied.add(own);
    if (isFolder && withChildren) for (const name of fs.readdirSync(outer)) this.#copyIn(path.join(own, name), false);
  }

  /** @param {number} fd */
  #copyOut(fd) {
    const own = this.#writers.delete(fd) && this.#paths.get(fd);
    const outer = own && this.#outerPath(own);
    const bytes = outer && host.wasiGet(this.#id, own);
    if (!bytes) return;
    fs.mkdirSync(path.dirname(outer), { recursive: true });
    fs.writeFileSync(outer, bytes);
    this.#copied.add(own);
  }
}

module.exports = { WASI };
