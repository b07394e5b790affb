const { coded, wrongType, withLacking } = require('./errors');

/** A plain function, since old code inherits from it by calling it, or by copying its methods. @type {any} */
const EventEmitter = function EventEmitter() {};

/** @param {any} emitter @returns {Record<string | symbol, any[]>} */
const tableOf = (emitter) =>
  (Object.hasOwn(emitter, '_events') && emitter._events) || (emitter._events = Object.create(null));

/** @param {any} emitter @param {string} name @param {any} listener @param {{isFirst?: boolean, isOnce?: boolean}} how */
function add(emitter, name, listener, { isFirst, isOnce }) {
  if (typeof listener !== 'function') throw wrongType('listener', 'of type function', listener);
  const table = tableOf(emitter);
  if (table.newListener) emitter.emit('newListener', name, listener);
  const once = (...values) => {
    emitter.removeListener(name, once);
    return listener.apply(emitter, values);
  };
  once.listener = listener;
  table[name] = (table[name] ?? []).toSpliced(isFirst ? 0 : Infinity, 0, isOnce ? once : listener);
  return emitter;
}

/** @type {any} */
const methods = {
  on(name, listener) {
    return add(this, name, listener, {});
  },
  once(name, listener) {
    return add(this, name, listener, { isOnce: true });
  },
  prependListener(name, listener) {
    return add(this, name, listener, { isFirst: true });
  },
  prependOnceListener(name, listener) {
    return add(this, name, listener, { isFirst: true, isOnce: true });
  },
  rawListeners(name) {
    return [...(tableOf(this)[name] ?? [])];
  },
  listeners(name) {
    return this.rawListeners(name).map((own) => own.listener ?? own);
  },
  listenerCount(name) {
    return tableOf(this)[name]?.length ?? 0;
  },
  eventNames() {
    return Reflect.ownKeys(tableOf(this));
  },
  getMaxListeners() {
    return this._maxListeners ?? EventEmitter.defaultMaxListeners;
  },
  setMaxListeners(count) {
    return Object.assign(this, { _maxListeners: count });
  },
  removeListener(name, listener) {
    const table = tableOf(this);
    const index = table[name]?.findLastIndex((own) => own === listener || own.listener === listener) ?? -1;
    if (index < 0) return this;
    table[name] = table[name].toSpliced(index, 1);
    if (table[name].length === 0) delete table[name];
    if (table.removeListener) this.emit('removeListener', name, listener.listener ?? listener);
    return this;
  },
  removeAllListeners(name) {
    for (const key of name === undefined ? this.eventNames() : [name]) delete tableOf(this)[key];
    return this;
  },
  emit(name, ...values) {
    const listeners = tableOf(this)[name];
    if (!listeners && name === 'error')
      throw values[0] instanceof Error
        ? values[0]
        : coded(Error, 'ERR_UNHANDLED_ERROR', `Unhandled error. (${values[0]})`);
    for (const listener of listeners ?? []) listener.apply(this, values);
    return Boolean(listeners);
  },
};
Object.assign(EventEmitter.prototype, methods, { addListener: methods.on, off: methods.removeListener });

Object.assign(EventEmitter, {
  EventEmitter,
  defaultMaxListeners: 10,
  listenerCount: (emitter, name) => emitter.listenerCount(name),
  // The limit only ever leads to a warning.
  setMaxListeners() {},
  once: (emitter, name) =>
    new Promise((resolve, reject) => {
      if (!emitter.once) return emitter.addEventListener(name, (event) => resolve([event]), { once: true });
      if (name !== 'error') emitter.once('error', reject);
      emitter.once(name, (...values) => {
        emitter.removeListener('error', reject);
        resolve(values);
      });
    }),
});

module.exports = withLacking(EventEmitter, 'events', 'on getEventListeners addAbortListener EventEmitterAsyncResource');
