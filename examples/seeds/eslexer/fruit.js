import { pear } from "./fruit.js";
export function price(n) { return `${pear.cost * n} cents`; }
