// The small modules that describe the machine, which is the same wherever we run.
const { withLacking } = require('./errors');

const FACTS = {
  platform: 'linux',
  type: 'Linux',
  arch: 'x64',
  machine: 'x86_64',
  release: '6.0.0',
  version: '',
  endianness: 'LE',
  hostname: 'localhost',
  homedir: '/tmp',
  tmpdir: '/tmp',
  availableParallelism: 1,
  totalmem: 2 ** 32,
  freemem: 2 ** 31,
  uptime: 0,
};

const os = {
  ...Object.fromEntries(Object.entries(FACTS).map(([name, value]) => [name, () => value])),
  EOL: '\n',
  devNull: '/dev/null',
  constants: { signals: { SIGINT: 2, SIGABRT: 6, SIGKILL: 9, SIGTERM: 15 }, errno: {} },
  cpus: () => [{ model: '', speed: 0, times: { user: 0, nice: 0, sys: 0, idle: 0, irq: 0 } }],
  loadavg: () => [0, 0, 0],
  networkInterfaces: () => ({}),
  userInfo: () => ({ uid: 1000, gid: 1000, username: 'user', homedir: FACTS.homedir, shell: null }),
};

module.exports = {
  os: withLacking(os, 'os', 'getPriority setPriority'),
  tty: withLacking({ isatty: () => false }, 'tty', 'ReadStream WriteStream'),
  perfHooks: withLacking({ performance }, 'perf_hooks', 'PerformanceObserver createHistogram monitorEventLoopDelay'),
};
