// The first script. It loads the others, each of which is a CommonJS module.
/** @param {typeof import('./host')} host */
(host) => {
  /** @type {Map<string, {exports: any}>} */
  const modules = new Map([['./host', { exports: host }]]);
  /** @type {Map<string, Function>} */
  const compiled = new Map();
  /** @param {string} name */
  const compile = (name) => compiled.get(name) ?? host.compileBuiltin(name.slice(2));

  /** @param {string} name */
  function load(name) {
    let module = modules.get(name);
    if (!module) {
      modules.set(name, (module = { exports: {} }));
      compile(name)(load, module);
    }
    return module.exports;
  }

  /** A script that an input is the first to need would else be compiled again after each reset. @param {string[]} names */
  function compileRest(names) {
    for (const name of names.map((own) => `./${own}`)) if (!modules.has(name)) compiled.set(name, compile(name));
  }

  return { ...load('./main'), compileRest };
};
