import { isUtf8 } from 'node:buffer';
import { check } from './check.mjs';

const ENCODINGS = ['utf8', 'UTF-16LE', 'binary', 'ascii', 'base64', 'base64url', 'hex', 'nothing', undefined];
const TEXTS = ['', 'abc', 'aé€😀', '\ud800x', 'YW Jj\nZA==', '-_+/Q', 'QUJDRA', '0aFFz1', '123'];
const sample = () => Buffer.from([0xff, 0x80, 0x41, 0, 0xe2, 0x82, 0xac, 0x7f, 0x41]);
const SIZED = [
  'Int8',
  'UInt8',
  'Int16LE',
  'UInt16BE',
  'Int32BE',
  'Uint32LE',
  'FloatBE',
  'DoubleLE',
  'BigInt64LE',
  'BigUInt64BE',
  'IntLE',
  'UIntBE',
];

export const fuzz = check(
  [(text, encoding) => Buffer.from(text, encoding), TEXTS, ENCODINGS],
  [
    (encoding, start, end) => sample().toString(encoding, start, end),
    ENCODINGS,
    [undefined, -1, 3],
    [undefined, 2, 6, 99],
  ],
  [(text) => Buffer.byteLength(text), [...TEXTS, new Uint16Array(2), 3]],
  [
    (rest, bytes = Buffer.alloc(6)) => [bytes.write('a€😀', ...rest), bytes],
    [[], [3], [1, 3], ['utf16le'], [1, 'utf16le'], [7], [0, 2, 'latin1']],
  ],
  [(name, offset) => sample()[`read${name}`](offset, 5), SIZED, [0, 1, 8, 9, -1, 0.5]],
  [
    (name, value, bytes = sample()) => [
      bytes[`write${name}`](name.startsWith('Big') ? BigInt(value) : value, 1, 5),
      bytes,
    ],
    SIZED,
    [1, -2, 200, 70000, 2 ** 35],
  ],
  [
    (method, value, start) => sample()[method](value, start),
    ['indexOf', 'lastIndexOf', 'includes'],
    ['A', '€', '', 0x141, Buffer.of(0, 0xe2)],
    [undefined, 3, -2, -99, 99],
  ],
  [
    (rest) => Buffer.alloc(5).fill(...rest),
    [[1], ['ab'], ['ab', 1, 4], ['0102', 'hex'], [''], [Buffer.of(1, 2, 3)], [1, 0, 9]],
  ],
  [(rest, to = Buffer.alloc(4)) => [sample().copy(to, ...rest), to], [[], [2], [1, 7], [0, 2, 4], [9], [-1]]],
  [(length) => Buffer.concat([sample(), Uint8Array.of(1)], length), [undefined, 2, 12]],
  [(value) => Buffer.from(value), [[1, 257], new Uint16Array([1, 258]), sample().toJSON(), new String('a'), 1, null]],
  [(other) => [sample().compare(other), sample().equals(other)], [sample(), Buffer.of(0xff), Buffer.of(0xff, 0x81)]],
  [(size) => Buffer.alloc(size, 'ab'), [0, 3, -1, '1']],
  () => {
    const bytes = sample();
    bytes.slice(1, 3)[0] = 7;
    Buffer.from(bytes.buffer, bytes.byteOffset + 2, 1)[0] = 8;
    return [
      bytes,
      bytes.subarray(1, 5).swap32(),
      bytes.map((byte) => byte + 1),
      Buffer.isBuffer(bytes.subarray(1)),
      Buffer.isBuffer(new Uint8Array(1)),
    ];
  },
  () => [
    isUtf8(sample()),
    isUtf8(Buffer.from('é')),
    Buffer.isEncoding('UTF8'),
    Buffer.isEncoding('utf9'),
    atob('YQ=='),
    btoa('ÿ'),
  ],
);
