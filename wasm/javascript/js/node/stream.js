// The basics of streams. Buffers have no limit, so nothing ever waits for room.
// The constructors are plain functions, since old code inherits from them by calling them.
const { Buffer, bytesOf } = require('./buffer');
const { coded, withLacking } = require('./errors');
const EventEmitter = require('./events');
const { StringDecoder } = require('./text');

/** @param {Function} parent @param {(stream: any, options: any) => void} start @param {any} methods @returns {any} */
function define(parent, start, methods) {
  /** @this {any} */
  function Class(options = {}) {
    if (!(this instanceof Class)) return new /** @type {any} */ (Class)(options);
    for (const hook of ['read', 'write', 'final', 'destroy', 'transform', 'flush'])
      if (options[hook]) this[`_${hook}`] = options[hook];
    start(this, options);
  }
  Object.setPrototypeOf(Object.assign(Class.prototype, methods), parent.prototype);
  return Object.setPrototypeOf(Class, parent);
}

/** @param {any} stream */
const closeIfDone = (stream) => (stream._input?.isDone ?? true) && (stream._output?.isDone ?? true) && stream.destroy();

const Stream = define(EventEmitter, () => {}, {
  pipe(target, options) {
    this.on('data', (chunk) => target.write(chunk));
    if (options?.end !== false) this.once('end', () => target.end?.());
    target.emit('pipe', this);
    return target;
  },
  destroy(error) {
    if (this.destroyed) return this;
    Object.assign(this, { destroyed: true, readable: false, writable: false });
    const done = (cause) => queueMicrotask(() => [cause && this.emit('error', cause), this.emit('close')]);
    if (this._destroy) this._destroy(error ?? null, done);
    else done(error);
    return this;
  },
});

/** @param {any} stream @param {any} options */
function startReadable(stream, options) {
  stream._output = { chunks: [], isObjects: options.objectMode || options.readableObjectMode };
  stream.readable = true;
  if (options.encoding) stream.setEncoding(options.encoding);
}

/** Hands on what has been pushed, and asks for more. @param {any} stream */
function flow(stream) {
  const state = stream._output;
  if (state.isScheduled) return;
  state.isScheduled = true;
  queueMicrotask(() => {
    state.isScheduled = false;
    const isWatched = stream.listenerCount('readable') > 0;
    if (stream.destroyed || !(state.isFlowing || isWatched)) return;
    if (isWatched && state.hasNews) stream.emit('readable', (state.hasNews = undefined));
    while (state.isFlowing && state.chunks.length > 0) stream.emit('data', state.chunks.shift());
    if (!state.hasEnded && !state.isReading && stream._read) {
      state.isReading = true;
      stream._read(65536);
    } else if (state.hasEnded && state.chunks.length === 0 && !state.isDone) {
      state.isDone = stream.readableEnded = true;
      stream.emit('end');
      closeIfDone(stream);
    }
  });
}

const Readable = define(Stream, startReadable, {
  push(chunk, encoding) {
    const state = Object.assign(this._output, { isReading: false, hasNews: true });
    state.hasEnded ||= chunk === null;
    const item =
      chunk === null
        ? state.decoder?.end()
        : state.isObjects
          ? chunk
          : (state.decoder?.write(bytesOf(chunk, encoding)) ?? bytesOf(chunk, encoding));
    if (state.isObjects ? chunk !== null : item?.length) state.chunks.push(item);
    flow(this);
    return chunk !== null && state.chunks.length < 16;
  },
  read(size) {
    const { chunks, isObjects, decoder, hasEnded } = this._output;
    flow(this);
    if (isObjects || chunks.length === 0) return chunks.shift() ?? null;
    const all = decoder ? chunks.join('') : Buffer.concat(chunks);
    if (size === 0 || (size > all.length && !hasEnded)) return null;
    chunks.splice(0, Infinity, ...(size < all.length ? [all.slice(size)] : []));
    return all.slice(0, size);
  },
  on(name, listener) {
    EventEmitter.prototype.on.call(this, name, listener);
    if (name === 'data') this._output.isFlowing ??= true;
    flow(this);
    return this;
  },
  once(name, listener) {
    const once = (...values) => this.off(name, once) && listener.apply(this, values);
    return this.on(name, Object.assign(once, { listener }));
  },
  setEncoding(encoding) {
    return Object.assign(this._output, { decoder: new StringDecoder(encoding) }) && this;
  },
  pause() {
    return Object.assign(this._output, { isFlowing: false }) && this;
  },
  resume() {
    return Object.assign(this._output, { isFlowing: true }) && (flow(this), this);
  },
  unshift(chunk) {
    this._output.chunks.unshift(chunk);
  },
  async *[Symbol.asyncIterator]() {
    let wake = () => {};
    /** @type {any} */
    let outcome;
    finished(this, (error) => ((outcome = { error }), wake()));
    this.on('readable', () => wake());
    for (;;) {
      const chunk = this.read();
      if (chunk !== null) yield chunk;
      else if (outcome?.error) throw outcome.error;
      else if (outcome) return;
      else await new Promise((resolve) => (wake = () => resolve(0)));
    }
  },
});
Readable.from = (items, options) => {
  const source = (async function* () {
    yield* typeof items === 'string' || items instanceof Uint8Array ? [items] : items;
  })();
  const stream = new Readable({
    objectMode: true,
    ...options,
    read: () =>
      source.next().then(
        ({ done, value }) => stream.push(done ? null : value),
        (error) => stream.destroy(error),
      ),
  });
  return stream;
};

/** @param {any} stream @param {any} options */
function startWritable(stream, options) {
  stream._input = {
    steps: [],
    keepsStrings: options.objectMode || options.writableObjectMode || options.decodeStrings === false,
  };
  stream.writable = true;
}

/** Does `step` once those before it have called back. @param {any} stream @param {(done: (error?: Error) => void) => void} step @param {Function} [callback] */
function enqueue(stream, step, callback) {
  const { steps } = stream._input;
  const done = (error) =>
    queueMicrotask(() => {
      callback?.(error);
      steps.shift();
      if (error) stream.destroy(error);
      else if (!stream.destroyed) steps[0]?.();
    });
  if (steps.push(() => step(done)) === 1) steps[0]();
}

/** @type {any} */
const writing = {
  write(chunk, ...rest) {
    const [encoding, callback] = ['string', 'function'].map((type) => rest.find((value) => typeof value === type));
    const { keepsStrings } = this._input;
    if (this.writableEnded) return !this.destroy(coded(Error, 'ERR_STREAM_WRITE_AFTER_END', 'write after end'));
    enqueue(
      this,
      (done) =>
        this._write(
          keepsStrings ? chunk : bytesOf(chunk, encoding),
          keepsStrings ? (encoding ?? 'utf8') : 'buffer',
          done,
        ),
      callback,
    );
    return true;
  },
  end(...values) {
    if (typeof values.at(-1) === 'function') this.once('finish', values.pop());
    if (values[0] != null) this.write(...values);
    if (this.writableEnded) return this;
    this.writableEnded = true;
    enqueue(
      this,
      (done) => (this._final ? this._final(done) : done()),
      (error) => {
        if (error) return;
        this._input.isDone = this.writableFinished = true;
        this.emit('finish');
        closeIfDone(this);
      },
    );
    return this;
  },
  cork() {},
  uncork() {},
};
const Writable = define(Stream, startWritable, writing);
const startDuplex = (stream, options) => [startReadable, startWritable].forEach((start) => start(stream, options));
const Duplex = define(Readable, startDuplex, writing);

/** @param {any} stream @param {Function} done */
const pushing =
  (stream, done, isLast = false) =>
  (error, chunk) => {
    if (!error && chunk != null) stream.push(chunk);
    if (!error && isLast) stream.push(null);
    done(error);
  };
const Transform = define(Duplex, startDuplex, {
  _write(chunk, encoding, done) {
    this._transform(chunk, encoding, pushing(this, done));
  },
  _final(done) {
    (this._flush ?? ((next) => next())).call(this, pushing(this, done, true));
  },
});
const PassThrough = define(Transform, startDuplex, { _transform: (chunk, _, done) => done(null, chunk) });

/** @param {any} stream @param {(error?: any) => void} callback */
function finished(stream, callback, event = stream._output ? 'end' : 'finish') {
  if (stream.destroyed) return queueMicrotask(callback);
  new Promise((resolve) => stream.on('error', resolve).on(event, resolve).on('close', resolve)).then(callback);
}

/** @param {any[]} stages The last is the callback. */
function pipeline(...stages) {
  const callback = stages.pop();
  const streams = stages.flat().map((stage, index) => (index === 0 && !stage.pipe ? Readable.from(stage) : stage));
  const last = streams.reduce((source, target) => source.on('error', (error) => target.destroy(error)).pipe(target));
  finished(last, callback, 'finish');
  return last;
}

const promised =
  (call) =>
  (...values) =>
    new Promise((resolve, reject) => call(...values, (error) => (error ? reject(error) : resolve(undefined))));
const promises = { pipeline: promised(pipeline), finished: promised(finished) };
withLacking(Readable.prototype, 'stream.Readable', 'unpipe wrap toArray map filter');
for (const Class of [Readable, Writable]) withLacking(Class, 'stream', 'fromWeb toWeb');

module.exports = Object.assign(Stream, {
  Stream,
  Readable,
  Writable,
  Duplex,
  Transform,
  PassThrough,
  finished,
  pipeline,
  promises,
});
