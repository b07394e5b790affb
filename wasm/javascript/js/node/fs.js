const host = require('./host');
const { Buffer, bytesOf } = require('./buffer');
const disk = require('./disk');
const { wrongType, withLacking } = require('./errors');
const path = require('./path').api;

const { failure } = disk;
// Glue counts on a file to arrive only after its caller has had time to set callbacks.
const nextTurn = require('./timers').promises.setImmediate;
const constants = {
  F_OK: 0,
  X_OK: 1,
  W_OK: 2,
  R_OK: 4,
  COPYFILE_EXCL: 1,
  O_RDONLY: 0,
  O_WRONLY: 1,
  O_RDWR: 2,
  O_CREAT: 64,
  O_EXCL: 128,
  O_NOCTTY: 256,
  O_TRUNC: 512,
  O_APPEND: 1024,
  O_NONBLOCK: 2048,
  O_DSYNC: 4096,
  O_DIRECTORY: 65536,
  O_NOFOLLOW: 131072,
  O_SYNC: 1052672,
  S_IFMT: 0o170000,
  S_IFREG: 0o100000,
  S_IFDIR: 0o40000,
  S_IFCHR: 0o20000,
  S_IFLNK: 0o120000,
};
const { O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_APPEND } = constants;
const MODES = { file: 0o100644, directory: 0o40755, link: 0o120777, device: 0o20666 };
const MODIFIED_MS = Date.UTC(2024, 0);

/** @param {any} file @returns {string} */
function nameOf(file) {
  if (typeof file === 'string') return file;
  if (file instanceof Uint8Array) return bytesOf(file).toString();
  if (file?.href) return require('./url').fileURLToPath(file);
  throw wrongType('path', 'of type string or an instance of Buffer or URL', file);
}

/** @param {any} options */
const optionsOf = (options) => (typeof options === 'string' ? { encoding: options } : (options ?? {}));
/** @param {any} file @param {string} syscall */
const itemAt = (file, syscall, followsLink = true) => disk.get(nameOf(file), syscall, followsLink);
/** @param {any} file */
const exists = (file, followsLink = true) => typeof disk.locate(nameOf(file), followsLink)[1] !== 'string';

class Dirent {
  #kind;
  /** @param {string} kind */
  constructor(kind) {
    this.#kind = kind;
  }
  isFile() {
    return this.#kind === 'file';
  }
  isDirectory() {
    return this.#kind === 'directory';
  }
  isSymbolicLink() {
    return this.#kind === 'link';
  }
  isCharacterDevice() {
    return this.#kind === 'device';
  }
  isBlockDevice() {
    return false;
  }
  isFIFO() {
    return false;
  }
  isSocket() {
    return false;
  }
}

/** @type {Map<string, number>} */
const inodes = new Map();

class Stats extends Dirent {
  /** @param {import('./disk').Item} item @param {{bigint?: boolean}} [options] */
  constructor({ kind, size, path: file }, options) {
    super(kind);
    if (!inodes.has(file)) inodes.set(file, inodes.size + 1);
    const numbers = {
      dev: 1,
      ino: inodes.get(file) ?? 0,
      mode: MODES[kind],
      nlink: 1,
      uid: 1000,
      gid: 1000,
      rdev: 0,
      size,
      blksize: 4096,
      blocks: Math.ceil(size / 512),
    };
    for (const time of ['atime', 'mtime', 'ctime', 'birthtime']) {
      this[time] = new Date(MODIFIED_MS);
      numbers[`${time}Ms`] = MODIFIED_MS;
      if (options?.bigint) numbers[`${time}Ns`] = MODIFIED_MS * 1e6;
    }
    for (const [name, value] of Object.entries(numbers)) this[name] = options?.bigint ? BigInt(value) : value;
  }
}

/** @type {({item: import('./disk').Item, flags: number, position: number} | undefined)[]} */
const opened = ['stdin', 'stdout', 'stderr'].map((name) => ({
  item: itemAt(`/dev/${name}`, 'open'),
  flags: O_RDWR,
  position: 0,
}));

/** @param {number} fd @param {string} syscall */
function openedAs(fd, syscall) {
  const file = opened[fd];
  if (
    !file ||
    (syscall === 'read' && file.flags & O_WRONLY) ||
    (syscall === 'write' && !(file.flags & (O_WRONLY | O_RDWR)))
  )
    throw failure('EBADF', syscall);
  return file;
}

/** @param {string} letters */
function flagsOf(letters) {
  const has = (letter, flags) => (letters.includes(letter) ? flags : 0);
  return (
    (has('+', O_RDWR) || (letters.includes('r') ? 0 : O_WRONLY)) |
    has('w', O_CREAT | O_TRUNC) |
    has('a', O_CREAT | O_APPEND) |
    has('x', O_EXCL)
  );
}

/** @template T @param {any} file A path, or a descriptor. @param {string} flags @param {(fd: number) => T} use */
function withOpen(file, flags, use) {
  if (typeof (file?.fd ?? file) === 'number') return use(file.fd ?? file);
  const fd = calls.open(file, flags);
  try {
    return use(fd);
  } finally {
    calls.close(fd);
  }
}

/** The part of `data` and the position that the arguments of `read` or `write` name. */
function transferOf(/** @type {any} */ data, /** @type {any[]} */ [first, ...rest]) {
  const { offset, length, position } =
    first && typeof first === 'object' ? first : { offset: first, length: rest[0], position: rest[1] };
  return {
    bytes: bytesOf(data)
      .subarray(offset ?? 0)
      .subarray(0, length ?? undefined),
    position: position == null || position < 0 ? undefined : Number(position),
  };
}

/** Each becomes three functions: one that blocks, one with a callback and one with a promise. @type {Record<string, (...values: any[]) => any>} */
const calls = {
  open(file, flags) {
    if (typeof flags !== 'number') flags = flagsOf(flags ?? 'r');
    if (flags & O_CREAT && flags & O_EXCL && exists(file, false)) throw failure('EEXIST', 'open', nameOf(file));
    const item = flags & O_CREAT && !exists(file) ? disk.create(nameOf(file), 'file', 'open') : itemAt(file, 'open');
    if (item.kind === 'directory' && flags & (O_WRONLY | O_RDWR)) throw failure('EISDIR', 'open', nameOf(file));
    if (item.kind === 'file' && flags & (O_WRONLY | O_RDWR)) disk.resize(item, flags & O_TRUNC ? 0 : item.size);
    const fd = opened.includes(undefined, 3) ? opened.indexOf(undefined, 3) : opened.length;
    opened[fd] = { item, flags, position: 0 };
    return fd;
  },
  close: (fd) => void (openedAs(fd, 'close') && (opened[fd] = undefined)),
  read(fd, data, ...rest) {
    const [file, { bytes, position }] = [openedAs(fd, 'read'), transferOf(data, rest)];
    if (file.item.kind === 'directory') throw failure('EISDIR', 'read');
    if (/^\/dev\/u?random$/.test(file.item.path)) return require('./crypto').randomFillSync(bytes).length;
    if (file.item.path === '/dev/zero') return bytes.fill(0).length;
    const part = disk
      .contents(file.item)
      .subarray(position ?? file.position)
      .subarray(0, bytes.length);
    bytes.set(part);
    if (position === undefined) file.position += part.length;
    return part.length;
  },
  write(fd, data, ...rest) {
    const file = openedAs(fd, 'write');
    const { bytes, position } =
      typeof data === 'string' ? transferOf(bytesOf(data, rest[1]), [{ position: rest[0] }]) : transferOf(data, rest);
    const { item } = file;
    if (/^\/dev\/std(out|err)$/.test(item.path)) host.print(bytes);
    if (item.kind === 'device') return bytes.length;
    const start = file.flags & O_APPEND ? item.size : (position ?? file.position);
    disk.resize(item, Math.max(item.size, start + bytes.length)).set(bytes, start);
    if (position === undefined) file.position = start + bytes.length;
    return bytes.length;
  },
  readFile: (file, options) =>
    withOpen(file, optionsOf(options).flag, (fd) => {
      const own = openedAs(fd, 'read');
      const { item } = own;
      if (item.kind === 'directory') throw failure('EISDIR', 'read');
      // A module may be large, so it is copied only once.
      const whole =
        item.kind === 'file' && !item.bytes ? Buffer.from(host.read(item.path)) : Buffer.from(disk.contents(item));
      const bytes = whole.subarray(own.position);
      own.position += bytes.length;
      return optionsOf(options).encoding ? bytes.toString(optionsOf(options).encoding) : bytes;
    }),
  writeFile: (file, data, options) =>
    withOpen(
      file,
      optionsOf(options).flag ?? 'w',
      (fd) => void calls.write(fd, bytesOf(data, optionsOf(options).encoding)),
    ),
  appendFile: (file, data, options) => calls.writeFile(file, data, { flag: 'a', ...optionsOf(options) }),
  copyFile: (from, to, mode) => calls.writeFile(to, calls.readFile(from), { flag: mode & 1 ? 'wx' : 'w' }),
  ftruncate: (fd, size = 0) => void disk.resize(openedAs(fd, 'write').item, size),
  truncate: (file, size) => withOpen(file, 'r+', (fd) => calls.ftruncate(fd, size)),
  stat: (file, options) =>
    options?.throwIfNoEntry === false && !exists(file) ? undefined : new Stats(itemAt(file, 'stat'), options),
  lstat: (file, options) =>
    options?.throwIfNoEntry === false && !exists(file, false)
      ? undefined
      : new Stats(itemAt(file, 'lstat', false), options),
  fstat: (fd, options) => new Stats(openedAs(fd, 'fstat').item, options),
  realpath: (file) => itemAt(file, 'realpath').path,
  readlink(file) {
    const item = itemAt(file, 'readlink', false);
    if (item.kind !== 'link') throw failure('EINVAL', 'readlink', nameOf(file));
    return item['target'];
  },
  readdir(folder, options) {
    const [item, parentPath] = [itemAt(folder, 'scandir'), nameOf(folder)];
    if (item.kind !== 'directory') throw failure('ENOTDIR', 'scandir', parentPath);
    return disk.list(item).flatMap((name) => {
      const { kind } = itemAt(path.join(item.path, name), 'scandir', false);
      const below =
        options?.recursive && kind === 'directory' ? calls.readdir(path.join(parentPath, name), options) : [];
      if (!options?.withFileTypes) return [name, ...below.map((inner) => `${name}/${inner}`)];
      return [Object.assign(new Dirent(kind), { name, parentPath, path: parentPath }), ...below];
    });
  },
  mkdir(folder, options) {
    const whole = path.resolve(nameOf(folder));
    if (options?.recursive && exists(whole) && itemAt(whole, 'mkdir').kind === 'directory') return undefined;
    if (exists(whole, false)) throw failure('EEXIST', 'mkdir', nameOf(folder));
    const first = options?.recursive ? (calls.mkdir(path.dirname(whole), options) ?? whole) : undefined;
    disk.create(nameOf(folder), 'directory', 'mkdir');
    return first;
  },
  mkdtemp: (prefix) =>
    disk.create(nameOf(prefix) + Math.random().toString(36).slice(2, 8), 'directory', 'mkdtemp').path,
  unlink(file) {
    const item = itemAt(file, 'unlink', false);
    if (item.kind === 'directory') throw failure('EISDIR', 'unlink', nameOf(file));
    disk.remove(item);
  },
  rmdir(folder, options) {
    if (options?.recursive) return calls.rm(folder, options);
    const item = itemAt(folder, 'rmdir', false);
    if (item.kind !== 'directory' || disk.list(item).length > 0)
      throw failure(item.kind === 'directory' ? 'ENOTEMPTY' : 'ENOTDIR', 'rmdir', nameOf(folder));
    disk.remove(item);
  },
  rm(file, options) {
    if (options?.force && !exists(file, false)) return;
    const item = itemAt(file, 'lstat', false);
    if (item.kind !== 'directory' || !options?.recursive) return calls.unlink(file);
    for (const name of disk.list(item)) calls.rm(path.join(item.path, name), options);
    disk.remove(item);
  },
  rename(from, to) {
    const item = itemAt(from, 'rename', false);
    const [target] = disk.locate(nameOf(to));
    if (target === item.path) return;
    if (target.startsWith(`${item.path}/`)) throw failure('EINVAL', 'rename', nameOf(from));
    if (exists(to)) calls[item.kind === 'directory' ? 'rmdir' : 'unlink'](to);
    if (item.kind !== 'directory') calls.copyFile(from, to);
    else
      for (const name of disk.list((calls.mkdir(to), item)))
        calls.rename(path.join(item.path, name), path.join(target, name));
    disk.remove(item);
  },
};
// Permissions and times are not kept.
for (const name of ['access', 'chmod', 'chown', 'utimes']) calls[name] = (file) => void itemAt(file, name);
for (const name of ['fchmod', 'fchown', 'futimes', 'fsync', 'fdatasync']) calls[name] = (fd) => void openedAs(fd, name);

/** @type {any} */
const promises = { constants };
/** @type {any} */
const fs = {
  constants,
  promises,
  Stats,
  Dirent,
  ...{ F_OK: 0, X_OK: 1, W_OK: 2, R_OK: 4 },
  existsSync: (file) =>
    (typeof file === 'string' || file instanceof Uint8Array || file?.protocol === 'file:') && exists(file),
  exists: (file, callback) => queueMicrotask(() => callback(fs.existsSync(file))),
  createReadStream(file, options) {
    const { start = 0, end = Infinity, encoding } = optionsOf(options);
    const read = () => calls.readFile(file).subarray(start, end + 1);
    return require('./stream').Readable.from(
      (function* () {
        yield read();
      })(),
      { objectMode: false, encoding },
    );
  },
  createWriteStream(file, options) {
    const fd = optionsOf(options).fd ?? calls.open(file, optionsOf(options).flags ?? 'w');
    return new (require('./stream').Writable)({ write: (data, _, done) => fs.write(fd, data, done) });
  },
};

for (const [name, call] of Object.entries(calls)) {
  fs[`${name}Sync`] = call;
  const later = (promises[name] = (...values) => nextTurn().then(() => call(...values)));
  fs[name] = (...values) => {
    const callback = typeof values.at(-1) === 'function' ? values.pop() : undefined;
    if (!callback && name !== 'close') throw wrongType('cb', 'of type function', values.at(-1));
    const data = name === 'read' || name === 'write' ? [values[1]] : [];
    later(...values).then(
      (result) => callback?.(null, result, ...data),
      (error) => callback(error),
    );
  };
}
for (const realpath of [fs.realpath, fs.realpathSync]) realpath.native = realpath;

promises.open = async (...values) => {
  const fd = calls.open(...values);
  const handle = {
    fd,
    read: async (buffer, ...rest) => ({ bytesRead: calls.read(fd, buffer, ...rest), buffer }),
    write: async (buffer, ...rest) => ({ bytesWritten: calls.write(fd, buffer, ...rest), buffer }),
  };
  for (const name of ['close', 'readFile', 'writeFile', 'appendFile', 'stat', 'truncate', 'sync', 'chmod']) {
    handle[name] = async (...rest) => (calls[`f${name}`] ?? calls[name])(fd, ...rest);
  }
  return withLacking(handle, 'FileHandle', 'createReadStream createWriteStream readLines readableWebStream');
};

const LACKING = 'cp link symlink opendir readv writev statfs lchown lutimes watch';
withLacking(promises, 'fs.promises', LACKING);

module.exports = withLacking(
  fs,
  'fs',
  `${LACKING} ${LACKING.replace(/\w+/g, '$&Sync')} watchFile unwatchFile openAsBlob ReadStream WriteStream`,
);
