const host = require('./host');
const { coded, wrongType, outOfRange, withLacking } = require('./errors');

const MAX_LENGTH = 2 ** 31 - 1;
const ALIASES = { 'utf-8': 'utf8', 'utf-16le': 'utf16le', 'ucs-2': 'utf16le', ucs2: 'utf16le', binary: 'latin1' };
const ENCODINGS = ['utf8', 'utf16le', 'latin1', 'ascii', 'base64', 'base64url', 'hex'];
const { set, fill, subarray } = Uint8Array.prototype;

/** @param {unknown} name */
function knownEncoding(name) {
  const lower = String(name).toLowerCase();
  return ENCODINGS.includes(lower) ? lower : Object.hasOwn(ALIASES, lower) ? ALIASES[lower] : undefined;
}

/** @param {unknown} name @returns {string} */
function encodingOf(name) {
  const known = !name || name === 'utf8' ? 'utf8' : knownEncoding(name);
  if (!known) throw coded(TypeError, 'ERR_UNKNOWN_ENCODING', `Unknown encoding: ${name}`);
  return known;
}

/** @param {any} value @param {number} length @param {number} missing */
const clamp = (value, length, missing) =>
  value === undefined ? missing : Math.min(Math.max(Math.trunc(value) || 0, 0), length);

/** @param {string} name @param {any} value @param {number} most */
function checkIndex(name, value, most) {
  if (typeof value !== 'number') throw wrongType(name, 'of type number', value);
  if (!Number.isInteger(value)) throw outOfRange(name, 'an integer', value);
  if (most < 0) throw coded(RangeError, 'ERR_BUFFER_OUT_OF_BOUNDS', 'Attempt to access memory outside buffer bounds');
  if (value < 0 || value > most) throw outOfRange(name, `>= 0 and <= ${most}`, value);
}

/** @param {unknown} value @returns {value is ArrayBufferLike} */
const isMemory = (value) => value instanceof ArrayBuffer || value instanceof SharedArrayBuffer;

/** `Buffer` itself is a plain function, since old code calls it without `new`. */
class Bytes extends Uint8Array {
  /** @param {string} [encoding] @param {number} [start] @param {number} [end] */
  toString(encoding, start, end) {
    const part =
      start === undefined && end === undefined
        ? this
        : this.subarray(clamp(start, this.length, 0), clamp(end, this.length, this.length));
    return part.length > 0 ? host.decode(encodingOf(encoding), part) : '';
  }

  /** @param {string} text @param {any[]} rest An offset, a length and an encoding, each optional. */
  write(text, ...rest) {
    if (typeof text !== 'string') throw wrongType('string', 'of type string', text);
    const at = rest.findIndex((value) => typeof value === 'string');
    const encoding = encodingOf(rest[at]);
    const [offset = 0, length = this.length] = at < 0 ? rest : rest.slice(0, at);
    checkIndex('offset', offset, this.length);
    const room = this.subarray(offset, offset + length);
    if (encoding === 'utf8') return host.encodeInto(text, room)[1];
    const bytes = new Uint8Array(host.encode(encoding, text)).subarray(
      0,
      encoding === 'utf16le' ? room.length & ~1 : room.length,
    );
    room.set(bytes);
    return bytes.length;
  }

  /** @param {number} [start] @param {number} [end] @returns {any} */
  slice(start, end) {
    return this.subarray(start, end);
  }

  /** @param {Uint8Array} target */
  copy(target, targetStart = 0, start = 0, end = this.length) {
    for (const [name, value] of Object.entries({ targetStart, sourceStart: start, sourceEnd: end })) {
      if (value < 0) throw outOfRange(name, '>= 0', value);
    }
    const part = subarray.call(this, start, Math.max(0, Math.min(end, start + target.length - targetStart)));
    if (part.length > 0) set.call(target, part, targetStart);
    return part.length;
  }

  /** @param {any} value @param {any[]} rest A start, an end and an encoding, each optional. */
  fill(value, ...rest) {
    const [start = 0, end = this.length] = rest.filter((item) => typeof item !== 'string');
    checkIndex('offset', start, MAX_LENGTH);
    checkIndex('end', end, this.length);
    const pattern =
      typeof value === 'string'
        ? from(
            value,
            rest.find((item) => typeof item === 'string'),
          )
        : value;
    if (!(pattern instanceof Uint8Array)) fill.call(this, value, start, end);
    else if (pattern.length < 2) fill.call(this, pattern[0], start, end);
    else for (let at = start; at < end; at += pattern.length) this.set(pattern.subarray(0, end - at), at);
    return this;
  }

  /** @param {Uint8Array} other */
  equals(other) {
    return compare(this, other) === 0;
  }

  /** @param {Uint8Array} other */
  compare(other, otherStart = 0, otherEnd = other.length, start = 0, end = this.length) {
    return compare(this.subarray(start, end), other.subarray(otherStart, otherEnd));
  }

  /** @param {any} value @param {any} [start] @param {string} [encoding] */
  indexOf(value, start, encoding) {
    return search(this, value, start, encoding, false);
  }

  /** @param {any} value @param {any} [start] @param {string} [encoding] */
  lastIndexOf(value, start, encoding) {
    return search(this, value, start, encoding, true);
  }

  /** @param {any} value @param {any} [start] @param {string} [encoding] */
  includes(value, start, encoding) {
    return this.indexOf(value, start, encoding) >= 0;
  }

  toJSON() {
    return { type: 'Buffer', data: Array.from(this) };
  }
}

/** @param {Uint8Array} bytes @param {any} value @param {any} start @param {string | undefined} encoding @param {boolean} isBackward */
function search(bytes, value, start, encoding, isBackward) {
  if (typeof start === 'string') [start, encoding] = [undefined, start];
  start = Number.isNaN(+start) ? (isBackward ? bytes.length : 0) : start < 0 ? bytes.length + start : start;
  const needle = typeof value === 'number' ? Uint8Array.of(value) : from(value, encoding);
  if (isBackward && start < 0 && needle.length > 0) return -1;
  return host.search(bytes, needle, clamp(start, bytes.length, 0), isBackward);
}

/** @param {Uint8Array} first @param {Uint8Array} second */
function compare(first, second) {
  for (const value of [first, second]) {
    if (!(value instanceof Uint8Array)) throw wrongType('buf', 'an instance of Buffer or Uint8Array', value);
  }
  return host.compare(first, second);
}

/** @param {any} value @param {any} [second] An encoding or an offset. @param {number} [length] @returns {Bytes} */
function from(value, second, length) {
  if (typeof value === 'string') return new Bytes(host.encode(encodingOf(typeof second === 'string' && second), value));
  if (isMemory(value)) return new Bytes(/** @type {ArrayBuffer} */ (value), second, length);
  if (value && typeof value === 'object') {
    if (value.length !== undefined && !(value instanceof String)) return new Bytes(value);
    if (isMemory(value.buffer)) return new Bytes(0);
    if (value.type === 'Buffer' && Array.isArray(value.data)) return new Bytes(value.data);
    const plain = value[Symbol.toPrimitive]?.('string') ?? value.valueOf?.();
    if (plain != null && plain !== value) return from(plain, second, length);
  }
  throw wrongType(
    'first',
    'of type string or an instance of Buffer, ArrayBuffer, or Array or an Array-like Object',
    value,
  );
}

/** @param {number} size @param {unknown} [value] @param {string} [encoding] */
function alloc(size, value, encoding) {
  if (typeof size !== 'number') throw wrongType('size', 'of type number', size);
  if (!(size >= 0 && size <= MAX_LENGTH)) throw outOfRange('size', `>= 0 && <= ${MAX_LENGTH}`, size);
  return value ? new Bytes(size).fill(value, encoding) : new Bytes(size);
}

/** @type {any} */
const Buffer = function Buffer(value, second, length) {
  return typeof value === 'number' ? alloc(value) : from(value, second, length);
};
/** @type {any} */
const prototype = (Buffer.prototype = Bytes.prototype);
prototype.constructor = Buffer;
Object.setPrototypeOf(Buffer, Uint8Array);
Object.defineProperty(Buffer, Symbol.species, { value: Bytes, configurable: true });
const allocUnsafe = (size) => alloc(size);
Object.assign(Buffer, {
  from,
  alloc,
  compare,
  allocUnsafe,
  allocUnsafeSlow: allocUnsafe,
  poolSize: 8192,
  of: (...bytes) => from(bytes),
  isBuffer: (value) => value instanceof Bytes,
  isEncoding: (name) => typeof name === 'string' && knownEncoding(name) !== undefined,
  byteLength(value, encoding) {
    if (typeof value === 'string') return host.encode(knownEncoding(encoding) ?? 'utf8', value).byteLength;
    if (isMemory(value) || ArrayBuffer.isView(value)) return value.byteLength;
    throw wrongType('string', 'of type string or an instance of Buffer or ArrayBuffer', value);
  },
  /** @param {Uint8Array[]} list */
  concat(list, length = list.reduce((sum, part) => sum + part.length, 0)) {
    const whole = alloc(length);
    let at = 0;
    for (const part of list) {
      if (!(part instanceof Uint8Array)) throw wrongType('list', 'an instance of Buffer or Uint8Array', part);
      whole.set(part.subarray(0, length - at), at);
      at = Math.min(length, at + part.length);
    }
    return whole;
  },
});

/**
 * Defines `readNAME` and `writeNAME`. Without a `fixedSize`, the size is their last argument.
 * @param {string} name @param {number} fixedSize
 * @param {(bytes: Uint8Array, at: number, size: number) => unknown} read
 * @param {(bytes: Uint8Array, at: number, size: number, value: any) => void} write
 */
function defineNumber(name, fixedSize, read, write) {
  const checked = (bytes, offset, size) => {
    if (!fixedSize && !(size >= 1 && size <= 6)) throw outOfRange('byteLength', '>= 1 and <= 6', size);
    size = fixedSize || size;
    if (typeof offset !== 'number' || bytes[offset] === undefined || offset + size > bytes.length)
      checkIndex('offset', offset, bytes.length - size);
    return size;
  };
  for (const spelling of [name, name.replace('UInt', 'Uint')]) {
    prototype[`read${spelling}`] = function (offset = 0, size = 0) {
      return read(this, offset, checked(this, offset, size));
    };
    prototype[`write${spelling}`] = function (value, offset = 0, size = 0) {
      write(this, offset, (size = checked(this, offset, size)), value);
      return offset + size;
    };
  }
}

for (const order of ['LE', 'BE']) {
  const isLittle = order === 'LE';
  for (const type of ['Int', 'UInt']) {
    const least = (size) => (type === 'Int' ? -(256 ** size / 2) : 0);
    const read = (bytes, at, size) => {
      let value = 0;
      for (let i = 0; i < size; i++) value = value * 256 + bytes[isLittle ? at + size - 1 - i : at + i];
      return value >= least(size) + 256 ** size ? value - 256 ** size : value;
    };
    const write = (bytes, at, size, value) => {
      const most = least(size) + 256 ** size - 1;
      if (value < least(size) || value > most) throw outOfRange('value', `>= ${least(size)} and <= ${most}`, value);
      for (let i = 0; i < size; i++)
        bytes[isLittle ? at + i : at + size - 1 - i] = Math.floor(Math.trunc(value) / 256 ** i);
    };
    for (const size of [0, 1, 2, 4])
      defineNumber(`${type}${size * 8 || ''}${size === 1 ? '' : order}`, size, read, write);
  }
  for (const [name, type] of Object.entries({
    Float: 'Float32',
    Double: 'Float64',
    BigInt64: 'BigInt64',
    BigUInt64: 'BigUint64',
  })) {
    const view = (bytes, at) => new DataView(bytes.buffer, bytes.byteOffset + at);
    const read = (bytes, at) => view(bytes, at)[`get${type}`](0, isLittle);
    defineNumber(name + order, name === 'Float' ? 4 : 8, read, (bytes, at, _, value) => {
      const wrap = name === 'BigInt64' ? BigInt.asIntN : BigInt.asUintN;
      if (name.startsWith('Big') && wrap(64, value) !== value) throw outOfRange('value', 'within 64 bits', value);
      view(bytes, at)[`set${type}`](0, value, isLittle);
    });
  }
}
for (const size of [2, 4, 8]) {
  prototype[`swap${size * 8}`] = function () {
    if (this.length % size)
      throw coded(RangeError, 'ERR_INVALID_BUFFER_SIZE', `Buffer size must be a multiple of ${size * 8}-bits`);
    for (let at = 0; at < this.length; at += size) this.subarray(at, at + size).reverse();
    return this;
  };
}
for (const encoding of ['utf8', 'ucs2', 'latin1', 'ascii', 'base64', 'base64url', 'hex']) {
  prototype[`${encoding}Slice`] = function (start, end) {
    return prototype.toString.call(this, encoding, start, end);
  };
  prototype[`${encoding}Write`] = function (text, offset, length) {
    return prototype.write.call(this, text, offset, length, encoding);
  };
}

/** The bytes of a string or of binary data, which are not copied. @param {any} data @param {string} [encoding] @returns {any} */
function bytesOf(data, encoding) {
  if (ArrayBuffer.isView(data)) return from(data.buffer, data.byteOffset, data.byteLength);
  if (typeof data === 'string' || isMemory(data)) return from(data, typeof data === 'string' ? encoding : 0);
  throw wrongType('data', 'of type string or an instance of Buffer, TypedArray, or DataView', data);
}

const constants = { MAX_LENGTH, MAX_STRING_LENGTH: 2 ** 29 - 24 };
const isUtf8 = (data) => host.decodeText('utf-8', bytesOf(data), true) !== undefined;
const isAscii = (data) => bytesOf(data).every((byte) => byte < 128);
const api = {
  Buffer,
  SlowBuffer: allocUnsafe,
  constants,
  kMaxLength: MAX_LENGTH,
  kStringMaxLength: constants.MAX_STRING_LENGTH,
  INSPECT_MAX_BYTES: 50,
  atob: globalThis.atob,
  btoa: globalThis.btoa,
  isUtf8,
  isAscii,
  get Blob() {
    return globalThis.Blob;
  },
  get File() {
    return globalThis.File;
  },
};

module.exports = { Buffer, bytesOf, encodingOf, api: withLacking(api, 'buffer', 'transcode resolveObjectURL') };
