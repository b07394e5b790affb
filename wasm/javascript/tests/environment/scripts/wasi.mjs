import fs from 'node:fs';
import os from 'node:os';
import { WASI } from 'node:wasi';
import { check } from './check.mjs';

export const fuzz = check(() => {
  const folder = fs.mkdtempSync(`${os.tmpdir()}/like-node-`);
  fs.writeFileSync(`${folder}/in`, 'hello');
  const wasi = new WASI({ version: 'preview1', args: ['a', 'bc'], env: { D: 'e' }, preopens: { '/': folder } });
  const memory = new WebAssembly.Memory({ initial: 1 });
  const [calls, bytes, results] = [wasi.getImportObject().wasi_snapshot_preview1, Buffer.from(memory.buffer), []];
  const open = (name, how, rights) =>
    calls.path_open(3, 0, 100, bytes.write(name, 100), how, rights, 0n, 0, 0) || -bytes.readUInt32LE(0);
  const _start = () => {
    results.push(
      calls.args_get(0, 200),
      calls.environ_get(0, 205),
      bytes.toString('latin1', 200, 209),
      open('none', 0, 2n),
    );
    const [input, output] = [-open('in', 0, 2n), -open('out', 1, 64n)];
    bytes.writeUInt32LE(300, 8);
    bytes.writeUInt32LE(4, 12);
    results.push(
      calls.fd_read(input, 8, 1, 0),
      calls.fd_write(output, 8, 1, 0),
      calls.fd_close(output),
      calls.fd_close(output),
    );
    calls.proc_exit(3);
  };
  results.push(wasi.start({ exports: { memory, _start } }), fs.readFileSync(`${folder}/out`, 'utf8'));
  fs.rmSync(folder, { recursive: true });
  return results;
});
