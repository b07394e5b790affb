// node replay.mjs HARNESS INPUT...: prints a line of JSON for each input, with how it ends on Node.
import fs from 'node:fs';
import process from 'node:process';
import { pathToFileURL } from 'node:url';

const [harness, ...inputs] = process.argv.slice(2);
// Node's own descriptor does not block, so it would cut a long line short.
const output = fs.openSync('/dev/stdout', 'a');
// What the package prints must not come between our lines.
process.stdout.write = () => true;
process.on('unhandledRejection', () => {});

/**
 * @param {'ok' | 'throw' | 'trap'} outcome
 * @param {unknown} value
 */
function report(outcome, value) {
  fs.writeFileSync(output, `${JSON.stringify({ outcome, text: Buffer.from(String(value)).toString() })}\n`);
}

const { fuzz } = await import(pathToFileURL(harness).href);
for (const input of inputs) {
  try {
    report('ok', await fuzz(fs.readFileSync(input)));
  } catch (error) {
    report(error instanceof WebAssembly.RuntimeError ? 'trap' : 'throw', error);
  }
}
process.exit(0);
