import path from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { check } from './check.mjs';

const PATHS = ['', '.', '..', '/', '/a', 'a/', '/a/b.c.d', '../a/../../b/', 'a//b/./.c', '/../x.', 'a b/%#?é'];
const PARTS = ['href', 'origin', 'protocol', 'username', 'host', 'hostname', 'port', 'pathname', 'search', 'hash'];
const partsOf = (url) => PARTS.map((part) => url[part]);

export const fuzz = check(
  [
    (name, text) => path[name](text),
    ['normalize', 'dirname', 'basename', 'extname', 'parse', 'isAbsolute', 'resolve'],
    [...PATHS, 1],
  ],
  [(name, first, second) => path[name](first, second), ['join', 'resolve', 'relative'], PATHS, PATHS],
  [(text) => [path.format(path.parse(text)), path.basename(text, '.d')], PATHS],
  [(text) => [pathToFileURL(text).href, fileURLToPath(pathToFileURL(text))], PATHS],
  [(url) => fileURLToPath(url), ['data:,a', 'file://other/a', 'file:///a%2fb', 'nothing']],
  [
    (input, base) => partsOf(new URL(input, base)),
    ['../b c?d=é#f', 'HTTPS://u@Example.invalid:443/a/./b', 'data:text/plain,a', ''],
    [undefined, 'file:///x/y/z.js'],
  ],
  [
    (part, value) => Object.assign(new URL('https://example.invalid/a?b#c'), { [part]: value }).href,
    PARTS.slice(2),
    ['81', 'x y', ''],
  ],
  () => {
    const url = new URL('file:///a?x=1&y=a+b%21&x=%zz&z');
    const before = [...url.searchParams];
    url.searchParams.set('x', 'é &~');
    url.searchParams.append('a', 2);
    url.searchParams.delete('z');
    url.searchParams.sort();
    return [before, url.href, url.searchParams.get('none'), `${new URLSearchParams({ a: 1 })}`, URL.canParse('a')];
  },
);
