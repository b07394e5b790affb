// What a fuzz target imports from `@jazzer.js/core`. The values match those of its version 4, so a corpus carries over.
const { Buffer } = require('./buffer');
const { withLacking } = require('./errors');

const MAX_FLOAT = 3.4028235e38;

/** @param {unknown} holds @param {string} message */
function ensure(holds, message) {
  if (!holds) throw new Error(message);
}

/** @param {number[]} lengths */
function ensureWhole(...lengths) {
  if (!lengths.every(Number.isInteger))
    throw Object.assign(new Error('length value must be an integer'), { name: 'FLOAT_LENGTH_ERROR' });
}

/** @template T @param {number} count @param {() => T} next */
const repeat = (count, next) => Array.from({ length: count }, next);

/** Single numbers are taken from the end of the input, and lists and strings from its start. */
class FuzzedDataProvider {
  static min_float = -MAX_FLOAT;
  static max_float = MAX_FLOAT;
  static min_double = -Number.MAX_VALUE;
  static max_double = Number.MAX_VALUE;
  #rest;

  /** @param {Uint8Array} data */
  constructor(data) {
    this.#rest = Buffer.from(data.buffer, data.byteOffset, data.length);
  }

  get remainingBytes() {
    return this.#rest.length;
  }

  /** Up to `count` bytes, the outermost first. @param {number} count @param {boolean} isFromStart */
  #take(count, isFromStart) {
    const rest = this.#rest;
    const cut = isFromStart ? Math.max(count, 0) : Math.max(rest.length - count, 0);
    this.#rest = isFromStart ? rest.subarray(cut) : rest.subarray(0, cut);
    return isFromStart ? rest.subarray(0, cut) : Buffer.from(rest.subarray(cut)).reverse();
  }

  /** @param {number} min @param {number} max */
  #integer(min, max, isFromStart = false) {
    ensure(!(min > max), 'min must be less than or equal to max');
    if (min === max || this.remainingBytes === 0) return min;
    ensure(max <= Number.MAX_SAFE_INTEGER, 'max is too large: use the corresponding *BigIntegral function instead');
    const count = Math.min(Math.ceil(Math.log2(max - min + 1) / 8), this.remainingBytes);
    ensure(count <= 6, 'requested range exceeds 2**48-1: use the corresponding *BigIntegral function instead');
    return min + (this.#take(count, isFromStart).reduce((sum, byte) => sum * 256 + byte, 0) % (max - min + 1));
  }

  /** @param {bigint} min @param {bigint} max */
  #big(min, max, isFromStart = false) {
    ensure(min <= max, 'min must be less than or equal to max');
    if (min === max) return min;
    const bytes = this.#take(Math.ceil((max - min).toString(16).length / 2), isFromStart);
    return min + (BigInt(`0x0${bytes.toString('hex')}`) % (max - min + 1n));
  }

  /** @param {number} size @param {boolean} isSigned @param {boolean} isFromStart */
  #sizedInteger(size, isSigned, isFromStart) {
    ensureWhole(size);
    ensure(
      size >= 0 && size <= 6,
      'maxNumBytes must be between 0 and 6: use the corresponding *BigIntegral function instead',
    );
    const min = isSigned ? -(256 ** size / 2) : 0;
    return this.#integer(min, min + 256 ** size - 1, isFromStart);
  }

  /** The signed limit is rounded to a double, as it is there. @param {number} size @param {boolean} isSigned @param {boolean} isFromStart */
  #sizedBig(size, isSigned, isFromStart) {
    ensureWhole(size);
    const half = 256 ** size / 2;
    return isSigned
      ? this.#big(BigInt(-half), BigInt(half - 1), isFromStart)
      : this.#big(0n, 256n ** BigInt(size) - 1n, isFromStart);
  }

  /** @param {number} min @param {number} max @param {number} widest @param {() => number} share */
  #real(min, max, widest, share) {
    ensure(!(min > max), 'min must be less than or equal to max');
    if (min === max) return min;
    if (!(min < 0 && max > 0 && max > min + widest)) return min + (max - min) * share();
    const half = max / 2 - min / 2;
    return (this.consumeBoolean() ? min + half : min) + half * share();
  }

  /** @template T @param {number} most @param {number} size @param {() => T} next */
  #list(most, size, next) {
    ensureWhole(most, size);
    return repeat(Math.ceil(Math.min(this.remainingBytes, most * size) / size), next);
  }

  /** @param {boolean} isFromStart */
  #double(isFromStart) {
    return Buffer.concat([this.#take(8, isFromStart)], 8).readDoubleBE();
  }

  consumeBoolean() {
    return this.consumeIntegral(1) % 2 === 1;
  }
  consumeIntegral(size, isSigned = false) {
    return this.#sizedInteger(size, isSigned, false);
  }
  consumeIntegralInRange(min, max) {
    return this.#integer(min, max);
  }
  consumeBigIntegral(size, isSigned = false) {
    return this.#sizedBig(size, isSigned, false);
  }
  consumeBigIntegralInRange(min, max) {
    return this.#big(min, max);
  }
  consumeNumber() {
    return this.#double(false);
  }
  consumeNumberInRange(min, max) {
    return this.consumeDoubleInRange(min, max);
  }
  consumeFloat() {
    return this.consumeFloatInRange(-MAX_FLOAT, MAX_FLOAT);
  }
  consumeFloatInRange(min, max) {
    return this.#real(min, max, MAX_FLOAT, () => this.consumeProbabilityFloat());
  }
  consumeDouble() {
    return this.consumeDoubleInRange(-Number.MAX_VALUE, Number.MAX_VALUE);
  }
  consumeDoubleInRange(min, max) {
    return this.#real(min, max, Number.MAX_VALUE, () => this.consumeProbabilityDouble());
  }
  consumeProbabilityFloat() {
    return this.consumeIntegral(4) / (2 ** 32 - 1);
  }
  consumeProbabilityDouble() {
    return Number(this.consumeBigIntegral(8)) / 2 ** 64;
  }
  consumeBooleans(most) {
    return this.consumeBytes(most).map((byte) => byte % 2 === 1);
  }
  consumeIntegrals(most, size, isSigned = false) {
    return this.#list(most, size, () => this.#sizedInteger(size, isSigned, true));
  }
  consumeBigIntegrals(most, size, isSigned = false) {
    return this.#list(most, size, () => this.#sizedBig(size, isSigned, true));
  }
  consumeNumbers(most) {
    return this.#list(most, 8, () => this.#double(true));
  }
  consumeRemainingAsBytes() {
    return this.consumeBytes(this.remainingBytes);
  }
  consumeRemainingAsString() {
    return this.consumeString(this.remainingBytes);
  }

  /** @returns {number[]} */
  consumeBytes(most) {
    ensureWhole(most);
    return Array.from(this.#take(most, true));
  }

  consumeString(most) {
    ensure(!(most < 0), 'maxLength must be non-negative');
    ensureWhole(most);
    return this.#take(most, true).toString();
  }

  consumeStringArray(most, longest) {
    ensureWhole(most, longest);
    const strings = [];
    while (strings.length < most && this.remainingBytes > 0) strings.push(this.consumeString(longest));
    return strings;
  }

  pickValue(values) {
    ensure(values.length > 0, 'provided array is empty');
    return values[this.#integer(0, values.length - 1)];
  }

  pickValues(values, count) {
    ensure(values.length > 0, 'array must not be empty');
    ensureWhole(count);
    ensure(count >= 0, 'numValues must not be negative');
    ensure(count <= values.length, 'numValues must not be greater than the array length');
    const left = [...values];
    return repeat(count, () => left.splice(this.#integer(0, left.length - 1), 1)[0]);
  }
}

// These only steer Jazzer.js's own search, and change no result.
const hint = () => {};
const hints = { guideTowardsEquality: hint, guideTowardsContainment: hint, exploreState: hint };
const api = { FuzzedDataProvider, ...hints, jazzer: hints, addDictionary: hint };

module.exports = withLacking(
  api,
  '@jazzer.js/core',
  'registerAfterEachCallback registerBeforeEachCallback reportAndThrowFinding reportFinding startFuzzing',
);
