// TextEncoder, TextDecoder and StringDecoder.
const host = require('./host');
const { Buffer, bytesOf, encodingOf } = require('./buffer');
const { coded, wrongType } = require('./errors');

const NOTHING = new Uint8Array(0);

/** How many of the last bytes begin a character that they do not finish. @param {string} encoding @param {Uint8Array} bytes */
function unfinished(encoding, bytes) {
  const { length } = bytes;
  if (encoding.startsWith('base64')) return length % 3;
  if (/^utf-?16/.test(encoding)) {
    const high = bytes[(length & ~1) - (encoding.endsWith('le') ? 1 : 2)];
    return (length & 1) + ((high & 0xfc) === 0xd8 ? 2 : 0);
  }
  for (let count = 1; encoding.endsWith('8') && count <= Math.min(3, length); count++) {
    const byte = bytes[length - count];
    if (byte >> 6 !== 2) return byte >= 0xc2 && byte <= 0xf4 && Math.clz32(~byte << 24) > count ? count : 0;
  }
  return 0;
}

/** Joins `held` and `bytes`, and splits them into whole characters and a copy of the rest. */
function split(
  /** @type {string} */ encoding,
  /** @type {Uint8Array} */ held,
  /** @type {Uint8Array} */ bytes,
  isLast = false,
) {
  if (held.length > 0) bytes = Buffer.concat([held, bytes]);
  const end = bytes.length - (isLast ? 0 : unfinished(encoding, bytes));
  return [bytes.subarray(0, end), new Uint8Array(bytes.subarray(end))];
}

class TextEncoder {
  get encoding() {
    return 'utf-8';
  }

  encode(text = '') {
    return new Uint8Array(host.encode('utf8', `${text}`));
  }

  /** @param {string} text @param {Uint8Array} bytes */
  encodeInto(text, bytes) {
    if (typeof text !== 'string') throw wrongType('src', 'of type string', text);
    const counts = host.encodeInto(text, bytes);
    return { read: counts[0], written: counts[1] };
  }
}

class TextDecoder {
  /** @type {Uint8Array} */
  #held = NOTHING;
  #hasBegun = false;

  /** @param {{fatal?: boolean, ignoreBOM?: boolean}} [options] */
  constructor(label = 'utf-8', options) {
    const encoding = host.encodingNamed(`${label}`);
    if (!encoding) throw coded(RangeError, 'ERR_ENCODING_NOT_SUPPORTED', `The "${label}" encoding is not supported`);
    this.encoding = encoding;
    this.fatal = Boolean(options?.fatal);
    this.ignoreBOM = Boolean(options?.ignoreBOM);
  }

  /** @param {any} input @param {{stream?: boolean}} [options] */
  decode(input = NOTHING, options) {
    if (typeof input === 'string') throw wrongType('input', 'an instance of ArrayBuffer or ArrayBufferView', input);
    let bytes = input instanceof Uint8Array ? input : bytesOf(input);
    const isStream = Boolean(options?.stream);
    if (isStream && /^(gb|big5|euc|shift|iso-2022)/.test(this.encoding))
      host.lack(`decoding ${this.encoding} as a stream`);
    if (this.#held.length > 0 || (isStream && this.encoding.startsWith('utf')))
      [bytes, this.#held] = split(this.encoding, this.#held, bytes, !isStream);
    const text = host.decodeText(this.encoding, bytes, this.fatal);
    const keepsMark = this.ignoreBOM || this.#hasBegun;
    this.#hasBegun = isStream && (this.#hasBegun || bytes.length > 0);
    if (text === undefined)
      throw coded(
        TypeError,
        'ERR_ENCODING_INVALID_ENCODED_DATA',
        `The encoded data was not valid for encoding ${this.encoding}`,
      );
    return !keepsMark && text.charCodeAt(0) === 0xfeff ? text.slice(1) : text;
  }
}

/** A plain function, since old code inherits from it by calling it. @constructor @param {string} [encoding] */
function StringDecoder(encoding) {
  this.encoding = encodingOf(encoding);
  /** @type {Uint8Array} */
  this.held = NOTHING;
}

StringDecoder.prototype.write = function (/** @type {any} */ data) {
  if (typeof data === 'string') return data;
  const [whole, rest] = split(this.encoding, this.held, bytesOf(data));
  this.held = rest;
  return host.decode(this.encoding, whole);
};

StringDecoder.prototype.end = function (data = '') {
  const text = this.write(data) + host.decode(this.encoding, this.held);
  this.held = NOTHING;
  return text;
};

module.exports = { TextEncoder, TextDecoder, StringDecoder };
