// Structured cloning, and message ports within the one thread that there is.
const { tagOf } = require('./equal');
const { withLacking } = require('./errors');
const { Event, EventTarget } = require('./signals');

/** @param {any} value @param {Map<unknown, unknown>} copies */
function clone(value, copies) {
  const tag = tagOf(value);
  if (['function', 'symbol'].includes(typeof value) || /^(Weak|Promise)/.test(tag))
    throw new DOMException(`${tag} could not be cloned.`, 'DataCloneError');
  if (
    value === null ||
    typeof value !== 'object' ||
    /^(SharedArrayBuffer|WebAssembly\.|Blob|File)/.test(tag) ||
    value instanceof MessagePort
  )
    return value;
  if (copies.has(value)) return copies.get(value);
  const inner = (item) => clone(item, copies);
  const kept = (copy) => copies.set(value, copy).get(value);
  if (tag === 'ArrayBuffer') return kept(value.slice());
  if (ArrayBuffer.isView(value))
    return kept(new globalThis[tag](inner(value.buffer), value.byteOffset, value['length'] ?? value.byteLength));
  if (tag === 'Date' || tag === 'RegExp') return kept(new globalThis[tag](value));
  if (['Number', 'String', 'Boolean', 'BigInt'].includes(tag)) return kept(Object(value.valueOf()));
  if (tag === 'Error')
    return kept(
      Object.assign(
        new (/^(Eval|Range|Reference|Syntax|Type|URI)Error$/.test(value.name) ? globalThis[value.name] : Error)(
          value.message,
        ),
        { stack: value.stack },
      ),
    );
  /** @type {any} */
  const copy = kept(
    tag === 'Map' ? new Map() : tag === 'Set' ? new Set() : tag === 'Array' ? new Array(value.length) : {},
  );
  if (tag === 'Map') value.forEach((item, key) => copy.set(inner(key), inner(item)));
  else if (tag === 'Set') value.forEach((item) => copy.add(inner(item)));
  else
    for (const key of Object.keys(value))
      Object.defineProperty(copy, key, {
        value: inner(value[key]),
        writable: true,
        enumerable: true,
        configurable: true,
      });
  return copy;
}

/** @param {unknown} value @param {{transfer?: unknown[]}} [options] */
function structuredClone(value, options) {
  const copy = clone(value, new Map());
  for (const moved of options?.transfer ?? []) if (moved instanceof ArrayBuffer) moved.transfer(0);
  return copy;
}

class MessageEvent extends Event {}

class MessagePort extends EventTarget {
  /** @type {MessagePort | undefined} */
  #other;
  /** @type {unknown[]} */
  #waiting = [];
  #isStarted = false;
  /** @type {Function | null} */
  #onmessage = null;
  /** @type {Map<Function, Function>} */
  #wrappers = new Map();

  /** @param {MessagePort} [other] */
  constructor(other) {
    super();
    if (other) [this.#other, other.#other] = [other, this];
  }

  postMessage(value, transfer) {
    const other = this.#other;
    if (!other) return;
    other.#waiting.push(structuredClone(value, Array.isArray(transfer) ? { transfer } : transfer));
    if (other.#isStarted) other.start();
  }

  start() {
    this.#isStarted = true;
    if (this.#waiting.length === 0) return;
    require('./timers').setImmediate(() => {
      for (const data of this.#waiting.splice(0)) {
        const event = new MessageEvent('message', { data });
        this.dispatchEvent(event);
        this.#onmessage?.(event);
      }
    });
  }

  close() {
    if (this.#other) this.#other = this.#other.#other = undefined;
  }

  get onmessage() {
    return this.#onmessage;
  }
  set onmessage(listener) {
    this.#onmessage = listener;
    this.start();
  }

  addEventListener(type, listener, options) {
    super.addEventListener(type, listener, options);
    this.start();
  }

  on(type, listener, options) {
    this.addEventListener(type, this.#wrappers.set(listener, (event) => listener(event.data)).get(listener), options);
    return this;
  }

  once(type, listener) {
    return this.on(type, listener, { once: true });
  }
  off(type, listener) {
    return (this.removeEventListener(type, this.#wrappers.get(listener)), this);
  }
  ref() {}
  unref() {}

  /** @param {MessagePort} port */
  static receive(port) {
    return port.#waiting.length > 0 ? { message: port.#waiting.shift() } : undefined;
  }
}

class MessageChannel {
  port1 = new MessagePort();
  port2 = new MessagePort(this.port1);
}

const workerThreads = {
  isMainThread: true,
  threadId: 0,
  parentPort: null,
  workerData: null,
  MessageChannel,
  MessagePort,
  receiveMessageOnPort: MessagePort.receive,
};
withLacking(
  workerThreads,
  'worker_threads',
  'Worker BroadcastChannel getEnvironmentData setEnvironmentData markAsUntransferable',
);

module.exports = { structuredClone, MessageChannel, MessagePort, MessageEvent, workerThreads };
