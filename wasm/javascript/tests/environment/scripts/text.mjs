import { StringDecoder } from 'node:string_decoder';
import { check } from './check.mjs';

const BYTES = [
  [],
  [0xef, 0xbb, 0xbf, 0x61],
  [0xff, 0xfe, 0x61, 0],
  [0x61, 0xf0, 0x9f, 0x98],
  [0xed, 0xa0, 0x80],
  [0x3d, 0xd8, 0, 0xde],
].map((list) => Uint8Array.from(list));
const pieces = (encoding) => Array.from(Buffer.from('\ufeffaé€😀\ufeff', encoding), (byte) => Uint8Array.of(byte));

export const fuzz = check(
  [
    (label, options, bytes) => new TextDecoder(label, options).decode(bytes),
    [undefined, 'utf-16le'],
    [undefined, { fatal: true }, { ignoreBOM: true }],
    BYTES,
  ],
  [
    (label) => new TextDecoder(label).decode(Uint8Array.of(0x61, 0xe9, 0xe1)),
    ['latin1', 'koi8-r', 'shift_jis', 'nothing'],
  ],
  [
    (input) => new TextDecoder().decode(input),
    [undefined, Uint8Array.of(97, 98).buffer, new DataView(Uint8Array.of(97, 98).buffer, 1), 'a'],
  ],
  [
    (label, decoder = new TextDecoder(label)) => [
      ...pieces(label).map((piece) => decoder.decode(piece, { stream: true })),
      decoder.decode(),
    ],
    ['utf-8', 'utf-16le'],
  ],
  [
    (name, decoder = new StringDecoder(name)) =>
      pieces(name === 'base64' ? 'utf8' : name)
        .map((piece) => decoder.write(piece))
        .join('') + decoder.end(),
    ['utf8', 'utf16le', 'base64'],
  ],
  [(text) => new TextEncoder().encode(text), [undefined, 'a\0€', '\udc00', 1]],
  [
    (size, bytes = new Uint8Array(size)) => [new TextEncoder().encodeInto('aé😀\ud800', bytes), bytes],
    [0, 2, 3, 6, 7, 10],
  ],
);
