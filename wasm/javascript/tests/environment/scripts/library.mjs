import assert from 'node:assert';
import crypto from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { PassThrough, Readable, Transform, Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import util from 'node:util';
import vm from 'node:vm';
import { isMainThread } from 'node:worker_threads';
import zlib from 'node:zlib';
import { check } from './check.mjs';

const VALUES = () => [
  1,
  '1',
  NaN,
  null,
  [1],
  ['1'],
  { a: [1] },
  { a: [2] },
  new Map([[{}, 1]]),
  new Set([1]),
  new Date(0),
  new Date(1),
  Buffer.of(1),
  Uint8Array.of(1),
  new Error('a'),
];
const SHOWN = [
  -0,
  1n,
  "it's\n",
  [1, ['a', [[]]]],
  { a: { 'b c': null }, f() {} },
  new Map([[1, 'a']]),
  new Set(),
  Buffer.of(1, 255),
  Uint16Array.of(1),
  new (class A {
    b = /c/g;
  })(),
  Object.create(null),
];
const passes = (test) => {
  try {
    return test() ?? true;
  } catch (error) {
    return error.code;
  }
};

export const fuzz = check(
  [
    (name, a) => VALUES().map((b) => passes(() => assert[name](a, b))),
    ['equal', 'strictEqual', 'deepEqual', 'deepStrictEqual', 'notDeepStrictEqual'],
    VALUES(),
  ],
  [
    (expected) => assert.throws(() => JSON.parse('{'), expected),
    [undefined, SyntaxError, TypeError, /Syntax/, { name: 'Other' }, () => true],
  ],
  () => assert(0),
  () => assert.strict.equal(1, '1'),
  () => assert.rejects(async () => {}),
  [(index) => util.inspect(SHOWN[index]), [...SHOWN.keys()]],
  () => util.format('%s %d %i %j %% %o', 'a', '1.5', 2.5, { a: 1 }, 'b', 'more', [1]),
  [
    (name) => VALUES().map((value) => util.types[name](value)),
    ['isUint8Array', 'isDate', 'isMap', 'isNativeError', 'isTypedArray'],
  ],
  [
    (name, size) => [
      crypto.createHash(name).update('a').update(Buffer.alloc(size)).digest('hex'),
      crypto.createHmac(name, 'k'.repeat(size)).update('é').digest('base64'),
    ],
    ['md5', 'sha1', 'sha224', 'SHA256', 'sha384', 'sha512'],
    [3, 200],
  ],
  async () => new Uint8Array(await globalThis.crypto.subtle.digest('SHA-1', Uint8Array.of(1))),
  () => [
    crypto.randomBytes(3).length,
    /^[\da-f-]{14}4[\da-f-]{21}$/.test(crypto.randomUUID()),
    new Set(crypto.getRandomValues(new Uint32Array(4))).size,
  ],
  [
    ([pack, unpack]) => zlib[`${unpack}Sync`](zlib[`${pack}Sync`]('ab'.repeat(9))),
    [
      ['gzip', 'gunzip'],
      ['gzip', 'unzip'],
      ['deflate', 'inflate'],
      ['deflateRaw', 'inflateRaw'],
    ],
  ],
  [
    (packed) => util.promisify(zlib.inflate)(Buffer.from(packed, 'hex')),
    ['789c4b4c4a0600024d0127', '789c4b4c', '0102030405'],
  ],
  () => `${zlib.brotliDecompressSync(Buffer.from('1b1100f8a5c2c4428c000005', 'hex'))}`,
  async () => {
    const [emitter, seen] = [new EventEmitter(), []];
    const note = (value) => seen.push(value);
    emitter
      .on('a', note)
      .once('a', () => note('once'))
      .prependListener('a', () => note('first'));
    const later = once(emitter, 'a');
    return [
      emitter.emit('a', 1),
      emitter.off('a', note).emit('a', 2),
      emitter.emit('b'),
      emitter.listenerCount('a'),
      await later,
      seen,
    ];
  },
  () => new EventEmitter().emit('error', new RangeError('a')),
  async () => {
    const seen = [];
    const upper = new Transform({
      transform: (chunk, _, done) => done(null, `${chunk}`.toUpperCase()),
      flush: (done) => done(null, '!'),
    });
    await pipeline(
      Readable.from(['a', 'b']),
      upper,
      zlib.createGzip(),
      zlib.createGunzip(),
      new Writable({ write: (chunk, _, done) => done(void seen.push(chunk)) }),
    );
    for await (const chunk of new PassThrough().end('c')) seen.push(chunk);
    return seen.join('');
  },
  () => pipeline(Readable.from(['a']), new Writable({ write: (_, __, done) => done(new RangeError('a')) })),
  () => {
    const original = { values: VALUES().filter((value) => !Buffer.isBuffer(value)) };
    const copy = structuredClone(Object.assign(original, { original }));
    return [copy.values, copy.original === copy, copy.values[4] === original.values[4]];
  },
  () => structuredClone(() => {}),
  () =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port2.onmessage = ({ data }) => resolve([data, port2.close()]);
      port1.postMessage({ a: 1 });
    }),
  () =>
    new Promise((resolve) => {
      const controller = new AbortController();
      controller.signal.addEventListener('abort', () =>
        resolve([controller.signal.aborted, controller.signal.reason.name]),
      );
      controller.abort();
    }),
  [
    async (url, response = fetch(url)) => [(await response).headers.get('Content-Type'), await (await response).text()],
    ['data:text/plain;base64,w6k=', 'data:,a%20b'],
  ],
  async () => [
    await new Blob(['a', Uint8Array.of(98), new Blob(['é'])]).slice(1).text(),
    await new Response('{"a":1}').json(),
    new File([], 'a').name,
  ],
  () => [
    vm.runInThisContext('1 + 1'),
    new vm.Script('typeof process').runInThisContext(),
    isMainThread,
    `${process}`,
    global === globalThis,
    typeof window,
    typeof process.hrtime.bigint(),
  ],
);
