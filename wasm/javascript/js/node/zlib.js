const host = require('./host');
const { Buffer, bytesOf } = require('./buffer');
const { coded, withLacking } = require('./errors');

const constants = {
  Z_NO_COMPRESSION: 0,
  Z_BEST_SPEED: 1,
  Z_BEST_COMPRESSION: 9,
  Z_DEFAULT_COMPRESSION: -1,
  Z_NO_FLUSH: 0,
  Z_SYNC_FLUSH: 2,
  Z_FINISH: 4,
};
/** @type {any} */
const zlib = { constants, ...constants };

for (const name of ['deflate', 'inflate', 'deflateRaw', 'inflateRaw', 'gzip', 'gunzip', 'unzip', 'brotliDecompress']) {
  const convert = (zlib[`${name}Sync`] = (data, options) => {
    if (options?.dictionary) host.lack('zlib with a dictionary');
    const result = host.zlib(name, bytesOf(data), options?.level ?? -1);
    if (typeof result === 'string')
      throw coded(Error, result.includes('end of file') ? 'Z_BUF_ERROR' : 'Z_DATA_ERROR', result);
    return Buffer.from(result);
  });
  const later = (zlib[name] = (data, ...rest) => {
    const callback = rest.pop();
    Promise.try(convert, data, rest[0]).then((result) => callback(null, result), callback);
  });
  zlib[`create${name[0].toUpperCase()}${name.slice(1)}`] = (options) => {
    const parts = [];
    const transform = (part, _, done) => done(void parts.push(part));
    return new (require('./stream').Transform)({
      transform,
      flush: (done) => later(Buffer.concat(parts), options, done),
    });
  };
}

module.exports = withLacking(
  zlib,
  'zlib',
  `brotliCompress brotliCompressSync createBrotliCompress
  crc32 Deflate Inflate DeflateRaw InflateRaw Gzip Gunzip Unzip`,
);
