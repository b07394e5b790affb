// What plain Node does with a harness, with no coverage and no reset.
//
//   node baseline.mjs loop HARNESS SEED SECONDS    prints how often a second it runs the seed
//   node baseline.mjs blind HARNESS SEED SECONDS   prints how many mutants of the seed it runs
//   node baseline.mjs emit HARNESS SEED COUNT      writes those mutants, each after its length in 4 bytes
import fs from 'node:fs';
import { once } from 'node:events';
import process from 'node:process';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { Worker, isMainThread, parentPort, workerData } from 'node:worker_threads';

const [mode, harness, seedFile, amount] = isMainThread ? process.argv.slice(2) : workerData.words;
const seed = fs.readFileSync(seedFile);
const load = async () => (await import(pathToFileURL(harness).href)).fuzz;
/** A mutant that takes longer is a hang, as in afl-shim. */
const timeLimitMs = 1000;

/**
 * One to four of libFuzzer's plain changes. The same number always gives the same mutant.
 * @param {number} number
 */
function mutant(number) {
  let state = Math.imul(number + 1, 0x9e3779b1);
  /** @param {number} bound */
  const below = (bound) => {
    state = (state + 0x6d2b79f5) | 0;
    const mixed = Math.imul(state ^ (state >>> 15), 0x85ebca6b);
    return (Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> 8) % Math.max(bound, 1);
  };
  let data = Buffer.from(seed);
  for (let changes = 1 + below(4); changes > 0; changes--) {
    const [at, from, length, kind] = [below(data.length), below(data.length), 1 + below(8), below(5)];
    const [before, after] = [data.subarray(0, at), data.subarray(at)];
    if (kind === 0) data[at] ^= 1 << below(8);
    else if (kind === 1) data[at] = below(256);
    else if (kind === 2) data = Buffer.concat([before, after.subarray(length)]);
    else if (kind === 3) data = Buffer.concat([before, Buffer.of(below(256)), after]);
    else data = Buffer.concat([before, data.subarray(from, from + length), after]);
  }
  return data;
}

/** It ends early if the package runs out of memory, which one that leaks does without a reset. */
async function loop() {
  const fuzz = await load();
  await fuzz(seed);
  const start = performance.now();
  let runs = 0;
  try {
    for (; runs % 16 !== 0 || performance.now() - start < 1000 * Number(amount); runs++) {
      const result = fuzz(seed);
      if (result instanceof Promise) await result;
    }
  } catch (error) {
    if (runs === 0) throw error;
  }
  return (1000 * runs) / (performance.now() - start);
}

/** A worker runs the mutants, so that a hang costs only a restart. Loading the package is not timed. */
async function blind() {
  const started = new Int32Array(new SharedArrayBuffer(4));
  for (let left = 1000 * Number(amount); left > 0; ) {
    const options = { workerData: { words: process.argv.slice(2), started }, stdout: true, stderr: true };
    const worker = new Worker(new URL(import.meta.url), options);
    await once(worker, 'message');
    worker.on('error', () => {});
    [worker.stdout, worker.stderr].forEach((stream) => stream.resume());
    for (let before = -1; left > 0 && before !== Atomics.load(started, 0); left -= timeLimitMs) {
      before = Atomics.load(started, 0);
      await sleep(timeLimitMs);
    }
    await worker.terminate();
  }
  return Atomics.load(started, 0);
}

async function runMutants() {
  const fuzz = await load();
  parentPort?.postMessage('loaded');
  for (;;) {
    try {
      await fuzz(mutant(Atomics.add(workerData.started, 0, 1)));
    } catch {
      // Most mutants are refused.
    }
  }
}

async function emit() {
  for (let number = 0; number < Number(amount); number++) {
    const data = mutant(number);
    const record = Buffer.concat([Buffer.alloc(4), data]);
    record.writeUInt32LE(data.length);
    if (!process.stdout.write(record)) await once(process.stdout, 'drain');
  }
}

if (!isMainThread) {
  await runMutants();
} else if (mode === 'emit') {
  await emit();
} else {
  fs.writeSync(1, `\n${await (mode === 'loop' ? loop() : blind())}\n`);
  process.exit(0);
}
