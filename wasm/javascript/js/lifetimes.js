// QuickJS frees an object as soon as nothing refers to it, and Node only at some later collection. Glue that frees a
// module's memory in a finalizer could then crash here and never on Node. So nothing is ever seen to be collected.
(() => {
  globalThis.FinalizationRegistry.prototype.register = function register() {};

  const HostWeakRef = WeakRef;
  /** @type {WeakMap<object, unknown>} */
  const targets = new WeakMap();
  HostWeakRef.prototype.constructor = globalThis.WeakRef = new Proxy(HostWeakRef, {
    construct(_, values, newTarget) {
      const reference = Reflect.construct(HostWeakRef, values, newTarget);
      targets.set(reference, values[0]);
      return reference;
    },
  });
})();
