// Hashes, and random numbers that are the same in each run: they come from the engine's `Math.random`.
const host = require('./host');
const { Buffer, bytesOf } = require('./buffer');
const { coded, withLacking } = require('./errors');

const { random } = Math;

/** @param {any} data @param {number} [offset] @param {number} [size] */
function randomFillSync(data, offset = 0, size = undefined) {
  const width = data.BYTES_PER_ELEMENT ?? 1;
  const bytes = bytesOf(data)
    .subarray(offset * width)
    .subarray(0, size && size * width);
  for (let at = 0; at < bytes.length; at++) bytes[at] = random() * 256;
  return data;
}

/** @param {(...values: any[]) => unknown} call */
const withOptionalCallback =
  (call) =>
  (...values) => {
    if (typeof values.at(-1) !== 'function') return call(...values);
    const result = call(...values.slice(0, -1));
    return queueMicrotask(() => values.at(-1)(null, result));
  };

function randomUUID() {
  const bytes = randomFillSync(Buffer.alloc(16));
  bytes[6] = (bytes[6] & 0x0f) | 0x40;
  bytes[8] = (bytes[8] & 0x3f) | 0x80;
  return bytes.toString('hex').replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
}

/** @param {string} algorithm */
const nameOf = (algorithm) => algorithm.toLowerCase().replace(/^sha-/, 'sha');
/** @param {string} algorithm @param {Uint8Array[]} parts */
const digestOf = (algorithm, ...parts) => Buffer.from(host.hash(nameOf(algorithm), Buffer.concat(parts)));

class Hash {
  #finish;
  #parts;

  /** @param {(data: Uint8Array) => any} finish @param {Uint8Array[]} parts */
  constructor(finish, parts = []) {
    this.#finish = finish;
    this.#parts = parts;
  }

  update(data, encoding) {
    this.#parts.push(Buffer.from(bytesOf(data, encoding)));
    return this;
  }

  digest(encoding) {
    const digest = this.#finish(Buffer.concat(this.#parts));
    return encoding && encoding !== 'buffer' ? digest.toString(encoding) : digest;
  }

  copy() {
    return new Hash(this.#finish, [...this.#parts]);
  }
}

/** @param {string} algorithm */
const createHash = (algorithm) => new Hash((data) => digestOf(algorithm, data));

/** @param {string} algorithm @param {any} secret */
function createHmac(algorithm, secret) {
  const size = /384|512/.test(algorithm) ? 128 : 64;
  const key = Buffer.concat(
    [bytesOf(secret).length > size ? digestOf(algorithm, bytesOf(secret)) : bytesOf(secret)],
    size,
  );
  const padded = (pad) => key.map((byte) => byte ^ pad);
  return new Hash((data) => digestOf(algorithm, padded(0x5c), digestOf(algorithm, padded(0x36), data)));
}

const subtle = { digest: async (algorithm, data) => digestOf(algorithm.name ?? algorithm, bytesOf(data)).buffer };
withLacking(
  subtle,
  'crypto.subtle',
  'decrypt deriveBits deriveKey encrypt exportKey generateKey importKey sign unwrapKey verify wrapKey',
);
const webcrypto = { subtle, randomUUID, getRandomValues: (data) => randomFillSync(data) };

const api = {
  ...webcrypto,
  webcrypto,
  createHash,
  createHmac,
  randomFillSync,
  hash: (algorithm, data, encoding = 'hex') => createHash(algorithm).update(data).digest(encoding),
  getHashes: () => ['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512'],
  randomFill: withOptionalCallback(randomFillSync),
  randomBytes: withOptionalCallback((size) => randomFillSync(Buffer.alloc(size))),
  randomInt: withOptionalCallback((least, end) =>
    end === undefined ? Math.floor(random() * least) : least + Math.floor(random() * (end - least)),
  ),
  timingSafeEqual(a, b) {
    if (a.byteLength !== b.byteLength)
      throw coded(RangeError, 'ERR_CRYPTO_TIMING_SAFE_EQUAL_LENGTH', 'Input buffers must have the same byte length');
    return bytesOf(a).equals(bytesOf(b));
  },
};

module.exports = withLacking(
  api,
  'crypto',
  `createCipheriv createDecipheriv createDiffieHellman createECDH createPrivateKey createPublicKey createSecretKey
  createSign createVerify generateKeyPair generateKeyPairSync getCiphers getCurves hkdf hkdfSync pbkdf2 pbkdf2Sync scrypt scryptSync sign verify`,
);
