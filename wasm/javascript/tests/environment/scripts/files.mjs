import fs from 'node:fs';
import { mkdtemp, open, readFile } from 'node:fs/promises';
import os from 'node:os';
import { promisify } from 'node:util';
import { check } from './check.mjs';

/** Runs `work` with a new folder that holds the file `a` and the folder `d`. */
async function inFolder(work) {
  const folder = await mkdtemp(`${os.tmpdir()}/like-node-`);
  const at = (name) => `${folder}/${name}`;
  fs.writeFileSync(at('a'), 'hello');
  fs.mkdirSync(at('d/e'), { recursive: true });
  try {
    return [
      await work(at),
      fs.readdirSync(folder, { recursive: true }).sort(),
      fs.existsSync(at('a')) && fs.readFileSync(at('a')),
    ];
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}

const NAMES = ['a', 'd', 'd/e', 'new', 'none/new'];
const own = new URL('./check.mjs', import.meta.url);

export const fuzz = check(
  [
    (call, name) => inFolder((at) => fs[`${call}Sync`](at(name))),
    ['readFile', 'readdir', 'mkdir', 'unlink', 'rmdir', 'access', 'exists', 'truncate', 'readlink'],
    NAMES,
  ],
  [(name) => inFolder((at) => [fs.statSync(at(name)).isFile(), fs.lstatSync(at(name)).isDirectory()]), NAMES],
  [
    (flag, name) => inFolder((at) => fs.writeFileSync(at(name), '4142', { flag, encoding: 'hex' })),
    ['w', 'a', 'wx', 'r+', 'r'],
    ['a', 'new', 'none/new'],
  ],
  [(from, to) => inFolder((at) => fs.renameSync(at(from), at(to))), ['a', 'd', 'none'], ['new', 'none/new']],
  () =>
    inFolder((at) => {
      const [fd, bytes] = [fs.openSync(at('a'), 'r+'), Buffer.alloc(6)];
      const counts = [
        fs.readSync(fd, bytes, 1, 2),
        fs.writeSync(fd, 'X'),
        fs.writeSync(fd, Buffer.from('yz'), 1, 1, 7),
        fs.readSync(fd, bytes, { offset: 3 }),
      ];
      const { size } = fs.fstatSync(fd);
      fs.closeSync(fd);
      return [counts, bytes, size];
    }),
  () =>
    inFolder(async (at) => {
      const handle = await open(at('a'));
      const results = [
        (await handle.read(Buffer.alloc(2), 0, 2)).buffer,
        await handle.readFile('utf8'),
        (await handle.stat()).size,
      ];
      await handle.close();
      return [
        results,
        await promisify(fs.readFile)(at('a'), 'utf8'),
        await promisify(fs.stat)(at('none')).catch((error) => error),
      ];
    }),
  () =>
    inFolder(
      (at) =>
        new Promise((resolve) =>
          fs
            .createReadStream(at('a'), { start: 1 })
            .pipe(fs.createWriteStream(at('b')))
            .on('finish', () => resolve(fs.readFileSync(at('b')))),
        ),
    ),
  async () => [
    (await readFile(own)).length,
    fs.statSync(own).size,
    fs.realpathSync(own),
    fs.readFileSync(own, 'utf8').slice(0, 9),
  ],
  () => fs.closeSync(99),
  () => inFolder((at) => fs.writeFileSync(at('a/'.repeat(3000)), '')),
);
