// Makes a fixed, long series of calls, and gives a digest of all that they return.
import { createHash } from 'node:crypto';
import { FuzzedDataProvider } from '@jazzer.js/core';

let state = 1;
const below = (end) => (state = (state * 48271) % 2147483647) % end;
const size = () => below(9);
const isSigned = () => below(2) === 1;
const range = () => [below(300) - 200, below(2) ? below(300) : 256 ** below(8) - below(3)];
const ARGUMENTS = {
  consumeIntegral: () => [1 + size(), isSigned()],
  consumeBigIntegral: () => [1 + size(), isSigned()],
  consumeIntegralInRange: range,
  consumeBigIntegralInRange: () => range().map(BigInt),
  consumeNumberInRange: range,
  consumeFloatInRange: range,
  consumeDoubleInRange: range,
  consumeIntegrals: () => [size(), 1 + size(), isSigned()],
  consumeBigIntegrals: () => [size(), 1 + size(), isSigned()],
  consumeStringArray: () => [size(), size()],
  pickValue: () => [[...'abcde'.slice(size())]],
  pickValues: () => [[...'abcde'], size()],
};
const WITH_LENGTH = ['Booleans', 'Numbers', 'Bytes', 'String'];
const WITH_NOTHING =
  'Boolean Number Float Double ProbabilityFloat ProbabilityDouble RemainingAsBytes RemainingAsString';
for (const name of WITH_LENGTH) ARGUMENTS[`consume${name}`] = () => [below(20) ? size() : 0.5];
for (const name of WITH_NOTHING.split(' ')) ARGUMENTS[`consume${name}`] = () => [];

export function fuzz() {
  state = 1;
  const [hash, names] = [createHash('sha1'), Object.keys(ARGUMENTS)];
  for (let round = 0; round < 500; round++) {
    const provider = new FuzzedDataProvider(Buffer.from(Array.from({ length: below(60) }, () => below(256))));
    for (let call = 0; call < 8; call++) {
      const name = names[below(names.length)];
      try {
        hash.update(`${provider[name](...ARGUMENTS[name]())} ${provider.remainingBytes};`);
      } catch (error) {
        hash.update(error.message);
      }
    }
  }
  return hash.digest('hex');
}
