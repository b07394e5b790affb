const host = require('./host');
const { bytesOf } = require('./buffer');
const EventEmitter = require('./events');
const { withLacking, lacking } = require('./errors');
const { api: path, state } = require('./path');

const VERSION = '20.19.0';

/** @param {Function} callback @param {unknown[]} values */
const nextTick = (callback, ...values) => queueMicrotask(() => callback(...values));

/** @param {number} fd */
const output = (fd) =>
  Object.assign(new EventEmitter(), {
    fd,
    writable: true,
    write(data, ...rest) {
      host.print(bytesOf(data, typeof rest[0] === 'string' ? rest[0] : undefined));
      if (typeof rest.at(-1) === 'function') nextTick(rest.at(-1));
      return true;
    },
  });

const nanoseconds = () => Math.round(performance.now() * 1e6);

function hrtime([seconds, nanos] = [0, 0]) {
  const passed = nanoseconds() - seconds * 1e9 - nanos;
  return [Math.floor(passed / 1e9), passed % 1e9];
}
hrtime.bigint = () => BigInt(nanoseconds());

let mask = 0o22;
/** @type {any} */
let stdin;

/** @type {any} */
const process = Object.assign(new EventEmitter(), {
  [Symbol.toStringTag]: 'process',
  title: 'node',
  version: `v${VERSION}`,
  versions: { node: VERSION, v8: '11.3.244.8', modules: '115', napi: '9' },
  release: { name: 'node' },
  platform: 'linux',
  arch: 'x64',
  pid: 2,
  ppid: 1,
  env: {},
  argv: ['/usr/bin/node', host.harness],
  argv0: 'node',
  execArgv: [],
  execPath: '/usr/bin/node',
  exitCode: undefined,
  features: {},
  config: { variables: {} },
  stdout: output(1),
  stderr: output(2),
  nextTick,
  hrtime,
  uptime: () => performance.now() / 1000,
  cwd: () => state.directory,
  chdir(folder) {
    require('./fs').readdirSync(folder);
    state.directory = path.resolve(folder);
  },
  umask: (next = mask) => ([mask, next] = [next, mask])[1],
  exit: (code = process.exitCode ?? 0) => host.exit(Number(code)),
  emitWarning: (warning) => void process.stderr.write(`Warning: ${warning?.message ?? warning}\n`),
  memoryUsage: () => ({ rss: 0, heapTotal: 0, heapUsed: 0, external: 0, arrayBuffers: 0 }),
  cpuUsage: () => ({ user: 0, system: 0 }),
  // Emscripten reads the flags for opening files from here.
  binding: (name) =>
    name === 'constants' ? { fs: require('./fs').constants } : host.lack(`process.binding('${name}')`),
  // Loaders of native addons ask which C library there is, and would else start `ldd`.
  report: { getReport: () => ({ header: { glibcVersionRuntime: '2.36' }, sharedObjects: [] }) },
  dlopen: lacking('a native addon (process.dlopen)'),
});
for (const name of ['getuid', 'geteuid', 'getgid', 'getegid']) process[name] = () => 1000;
Object.defineProperty(process, 'stdin', {
  configurable: true,
  get: () => (stdin ??= Object.assign(require('./stream').Readable.from([]), { fd: 0 })),
});

module.exports = withLacking(process, 'process', 'abort kill resourceUsage');
